"""The coat embedding: a grid of features, because pooling would forget where the patches are."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from herdmark.arrays import Array
from herdmark.coat.align import HEIGHT, WIDTH, flattened, trunk_frame
from herdmark.vision.backbone import as_batch, resnet_stages
from herdmark.vision.cutout import Cutout

CELL_FEATURES = 16
FEATURES = CELL_FEATURES * (HEIGHT // 16) * (WIDTH // 16)


class CoatNetwork(nn.Module):
    input_size = (HEIGHT, WIDTH)

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.trunk = resnet_stages(3, pretrained)
        self.cells = nn.Sequential(
            nn.Conv2d(256, CELL_FEATURES, 1, bias=False),
            nn.Flatten(),
            nn.BatchNorm1d(FEATURES),
        )
        self.plainness = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.BatchNorm1d(256), nn.Linear(256, 1)
        )

    def forward(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Unit vectors, and each coat's plainness: how much of any likeness to put down to chance.

        Two black cows look exactly alike, and that proves nothing. So the score of two coats is their
        cosine less the plainness of each.
        """
        features = self.trunk(batch)
        plainness = 0.3 * (self.plainness(features)[:, 0] / 2 - 1.5).sigmoid()
        return functional.normalize(self.cells(features)), plainness

    @torch.inference_mode()
    def embed(self, cutouts: list[Cutout]) -> Array:
        """n × 2 × (FEATURES + 1): with either end taken for the head, the unit vector and then the plainness."""
        if not cutouts:
            return np.zeros((0, 2, FEATURES + 1), np.float32)
        batch = as_batch([flattened(cutout, trunk_frame(cutout.mask)) for cutout in cutouts])
        return np.stack([np.column_stack(self(turned)) for turned in (batch, batch.flip(2, 3))], axis=1)
