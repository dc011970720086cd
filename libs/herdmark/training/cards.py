from herdmark.gallery.calibration import Calibration
from herdmark.modalities import CLOSE_UPS
from herdmark.training.lesson import Lesson
from herdmark.training.recipe import Recipe
from herdmark.vision.backbone import MEAN, STD, timm_name
from herdmark.vision.hub import BASE_VIT, MOBILENET, RESNET_18, RESNET_50, SMALL_VIT
from herdmark.weights import Card
from herdmark.weights.networks import pack

SIMULATOR = "herdmark's simulator"
PRETRAINED = "timm/{} (Apache-2.0, trained on ImageNet-1k)"


def weight_file(lesson: Lesson, data: str, calibration: Calibration | None) -> bytes:
    recipe = lesson.recipe
    card = Card(
        family=recipe.family,
        network=recipe.network,
        input_size=lesson.network.input_size,
        mean=(0, 0, 0) if recipe.family == "dorsal" else MEAN,
        std=(1, 1, 1) if recipe.family == "dorsal" else STD,
        backbone=_backbone(recipe),
        training_data=data,
        licence="Apache-2.0" if data == SIMULATOR else "Apache-2.0, and the terms of its training data",
        recipe=recipe.model_dump(),
        calibration=calibration,
    )
    return pack(lesson.network, card)


def _backbone(recipe: Recipe) -> str:
    small, large = (PRETRAINED.format(timm_name(model)) for model in (RESNET_18, RESNET_50))
    if recipe.family == "dorsal":
        return "none"
    if recipe.family == "student":
        return PRETRAINED.format(MOBILENET[0].removeprefix("timm/"))
    if recipe.family == "finder":
        return f"{SMALL_VIT[0]} (Apache-2.0)"
    if recipe.family in CLOSE_UPS and recipe.network != "compact":
        resnet, vit = (large, BASE_VIT) if recipe.network == "paper" else (small, SMALL_VIT)
        return f"{resnet} and {vit[0]} (Apache-2.0)"
    return small if recipe.network == "compact" else large if recipe.family == "segment" else "none"
