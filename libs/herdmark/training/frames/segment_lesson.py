"""Teaching either segmenter."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import masks_to_boxes

from herdmark.arrays import Array
from herdmark.labels.scene import Scene
from herdmark.training.frames.scenes import Example, OnScenes
from herdmark.training.recipe import Recipe
from herdmark.vision.backbone import as_batch
from herdmark.vision.cutout import resized
from herdmark.vision.mask_rcnn import PaperSegmenter
from herdmark.vision.pyramid import STRIDE
from herdmark.vision.segmenter import AXIS, BODY, OFFSET, POINTING, RADIUS, USUAL_RADIUS, CompactSegmenter
from herdmark.weights import default_weights
from herdmark.weights.networks import loaded


class CompactSegmentLesson(OnScenes):
    def __init__(self, recipe: Recipe, scenes: list[Scene]) -> None:
        """Real frames carry on from the simulator's weights."""
        network = CompactSegmenter(recipe.side, pretrained=not scenes)
        super().__init__(recipe, loaded(network, default_weights("segment")) if scenes else network, scenes)

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        crops = self.crops(batch, rng)
        maps = self.run([crop.picture for crop in crops])
        return segment_loss(maps, maps.new_tensor(np.stack([true_maps(crop) for crop in crops])))


class PaperSegmentLesson(OnScenes):
    def __init__(self, recipe: Recipe, scenes: list[Scene]) -> None:
        super().__init__(recipe, PaperSegmenter(recipe.side, pretrained=True), scenes)

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        crops, targets = self.crops(batch, rng), []
        pictures = as_batch(
            [np.where(c.ignored[..., None], np.uint8(128), c.picture) for c in crops], self.network
        )
        for crop in crops:
            numbers = np.setdiff1d(crop.owners[~crop.ignored], 0)
            masks = pictures.new_tensor(crop.owners == numbers[:, None, None], dtype=torch.uint8)
            boxes = masks_to_boxes(masks) + pictures.new_tensor([0, 0, 1, 1])
            targets.append(
                {"masks": masks, "boxes": boxes, "labels": masks.new_ones(len(masks), dtype=torch.long)}
            )
        return torch.stack(list(self.network(pictures, targets).values())).sum()


def true_maps(example: Example) -> Array:
    """As the segmenter's, but POINTING marks an animal's cells with 1 and ignored ones with -1."""
    owners = example.owners[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    maps = np.zeros((AXIS.stop, *owners.shape), np.float32)
    maps[BODY] = resized((example.owners > 0).astype(np.float32), *owners.shape[::-1])
    for number in np.setdiff1d(owners, 0):
        rows, columns = np.nonzero(owners == number)
        offsets = np.array([columns.mean() - columns, rows.mean() - rows])
        (xx, xy), (_, yy) = offsets @ offsets.T
        maps[POINTING, rows, columns] = 1
        maps[RADIUS, rows, columns] = np.log(np.sqrt(len(rows) / np.pi + 2) / USUAL_RADIUS)
        maps[OFFSET, rows, columns] = offsets / USUAL_RADIUS
        maps[AXIS, rows, columns] = np.array([[xx - yy], [2 * xy]]) / (xx + yy + 1)
    maps[POINTING, example.ignored[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]] = -1
    return maps


def segment_loss(maps: Tensor, truth: Tensor) -> Tensor:
    """An offset's error counts in radii of its animal, and a cell should be sure where it is small."""
    counted, on_animal, errors = truth[:, POINTING] >= 0, truth[:, POINTING] > 0, maps - truth
    miss = torch.linalg.vector_norm(errors[:, OFFSET], dim=1) / truth[:, RADIUS].exp()
    pointing: Tensor = 2 * miss + errors[:, RADIUS].abs() + 0.5 * errors[:, AXIS].abs().sum(1)
    weights = on_animal / truth[:, RADIUS].exp()  # so that large animals do not drown out small ones
    sure = on_animal * torch.exp(-((miss.detach() / 0.4) ** 2))
    chances = functional.binary_cross_entropy_with_logits(
        maps[:, [BODY, POINTING]], torch.stack([truth[:, BODY], sure], 1), reduction="none"
    )
    return 3 * (counted[:, None] * chances).sum(1).mean() + (weights * pointing).sum() / (1 + weights.sum())
