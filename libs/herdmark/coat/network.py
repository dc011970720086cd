"""The coat embedding: a grid of features, because pooling would forget where the patches are."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from herdmark.arrays import Array, Picture
from herdmark.coat.align import HEIGHT, WIDTH, flattened, trunk_frame
from herdmark.vision.backbone import as_batch, resnet_stages
from herdmark.vision.cutout import Cutout

CELL_FEATURES = 16
FEATURES = CELL_FEATURES * (HEIGHT // 16) * (WIDTH // 16)
# Two black cows look exactly alike, and that proves nothing. So each coat has a plainness, which counts
# against any match: up to COMMON for a pattern that many cows have, and up to BLANK more for none at all.
COMMON, BLANK = 0.12, 0.15
TOO_PLAIN = 0.17
AT_ONCE = 64


class FlatNetwork(nn.Module):
    """It looks at a coat laid flat, and gives unit vectors, how common each is, and the logit of "blank"."""

    input_size: ClassVar[tuple[int, int]]
    in_colour: ClassVar[bool]
    features: ClassVar[int]

    def embed(self, cutouts: list[Cutout]) -> Array:
        """n × 2 × (features + 1): with either end taken for the head, the unit vector and the plainness."""
        return self.embed_flat(
            [
                flattened(cutout, trunk_frame(cutout.mask), self.input_size, self.in_colour)
                for cutout in cutouts
            ]
        )

    @torch.inference_mode()
    def embed_flat(self, pictures: list[Picture] | Array, ways: int = 2) -> Array:
        embeddings = np.zeros((len(pictures), ways, self.features + 1), np.float32)
        for first in range(0, len(pictures), AT_ONCE):
            batch = as_batch(list(pictures[first : first + AT_ONCE]), self)
            for way in range(ways):
                unit, common, blank = self(batch.flip(2, 3) if way else batch)
                rows = torch.column_stack([unit, common + BLANK * blank.sigmoid()])
                embeddings[first : first + AT_ONCE, way] = rows.cpu().numpy()
        return embeddings


class CoatNetwork(FlatNetwork):
    input_size, in_colour, features = (HEIGHT, WIDTH), False, FEATURES

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.trunk = resnet_stages(3, pretrained)
        self.cells = nn.Sequential(
            nn.Conv2d(256, CELL_FEATURES, 1, bias=False), nn.Flatten(), nn.BatchNorm1d(FEATURES)
        )
        self.summary = nn.Sequential(
            nn.Conv2d(256, 64, 1), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.BatchNorm1d(64), nn.Linear(64, 2)
        )

    def forward(self, batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.trunk(batch)
        common, blank = self.summary(features).T
        return functional.normalize(self.cells(features).float()), COMMON * common.sigmoid(), blank
