from herdmark.gallery.calibration import Calibration
from herdmark.training.lesson import Lesson
from herdmark.vision.backbone import BACKBONE, MEAN, STD
from herdmark.weights import Card
from herdmark.weights.networks import pack

SIMULATOR = "herdmark's simulator"
PRETRAINED = "timm/{} (Apache-2.0, trained on ImageNet-1k)"


def weight_file(lesson: Lesson, data: str, calibration: Calibration | None) -> bytes:
    recipe = lesson.recipe
    papers = PRETRAINED.format("resnet50.a1_in1k") if recipe.family == "segment" else "none"
    card = Card(
        family=recipe.family,
        network=recipe.network,
        input_size=lesson.network.input_size,
        mean=MEAN,
        std=STD,
        backbone=papers if recipe.network == "paper" else PRETRAINED.format(BACKBONE),
        training_data=data,
        licence="Apache-2.0" if data == SIMULATOR else "Apache-2.0, and the terms of its training data",
        recipe=recipe.model_dump(),
        calibration=calibration,
    )
    return pack(lesson.network, card)
