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
# Two black cows look exactly alike, and that proves nothing. So each coat has a plainness, which counts
# against any match: up to COMMON for a pattern that many cows have, and up to BLANK more for none at all.
COMMON, BLANK = 0.12, 0.15
TOO_PLAIN = 0.17
AT_ONCE = 64


class CoatNetwork(nn.Module):
    input_size = (HEIGHT, WIDTH)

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
        """Unit vectors, how common each coat is, and the logit of its being blank."""
        features = self.trunk(batch)
        common, blank = self.summary(features).T
        return functional.normalize(self.cells(features).float()), COMMON * common.sigmoid(), blank

    @torch.inference_mode()
    def embed(self, cutouts: list[Cutout]) -> Array:
        """n × 2 × (FEATURES + 1): with either end taken for the head, the unit vector and the plainness."""
        if not cutouts:
            return np.zeros((0, 2, FEATURES + 1), np.float32)
        if len(cutouts) > AT_ONCE:
            return np.concatenate(
                [self.embed(cutouts[n : n + AT_ONCE]) for n in range(0, len(cutouts), AT_ONCE)]
            )
        batch = as_batch([flattened(cutout, trunk_frame(cutout.mask)) for cutout in cutouts], self)
        ways = (self(batch), self(batch.flip(2, 3)))
        rows = [torch.column_stack([unit, common + BLANK * blank.sigmoid()]) for unit, common, blank in ways]
        return torch.stack(rows, dim=1).cpu().numpy()
