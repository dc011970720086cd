"""The embedding network of the coat paper's section 2.5.

The layers are designed to fit what its text gives: nine inception modules, separable convolutions with
replicate padding, three instance norms, pooling to 32 × 32 after the sixth module, and 1.16 M parameters.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from herdmark.arrays import Array, Picture
from herdmark.vision.backbone import as_batch
from herdmark.vision.cutout import Cutout, resized

FEATURES = 32
DEPTHS = (32, 64, 96, 128, 192, 256, 464, 512, 512)  # of each module's output
AT_ONCE = 4  # Each picture of 512 pixels takes 100 MB on its way through.


def separable(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    each = nn.Conv2d(inputs, inputs, size, stride, size // 2, groups=inputs, padding_mode="replicate")
    return nn.Sequential(each, nn.Conv2d(inputs, outputs, 1), nn.ReLU())


class Inception(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        quarter = outputs // 4

        def narrowed(*rest: nn.Module) -> nn.Sequential:
            return nn.Sequential(nn.Conv2d(inputs, quarter, 1), nn.ReLU(), *rest)

        self.branches = nn.ModuleList(
            [
                narrowed(),
                narrowed(separable(quarter, quarter, 3)),
                narrowed(separable(quarter, quarter, 3), separable(quarter, quarter, 3)),
                nn.Sequential(nn.MaxPool2d(3, 1, 1), narrowed()),
            ]
        )

    def forward(self, batch: Tensor) -> Tensor:
        return torch.cat([branch(batch) for branch in self.branches], 1)


class InceptionNetwork(nn.Module):
    def __init__(self, side: int = 512) -> None:
        super().__init__()
        self.input_size = (side, side)
        m = [Inception(*pair) for pair in zip((16, *DEPTHS), DEPTHS, strict=False)]
        norms = [nn.InstanceNorm2d(depth, affine=True) for depth in (DEPTHS[0], DEPTHS[3], DEPTHS[6])]
        halve = nn.MaxPool2d(2, ceil_mode=True)
        self.layers = nn.Sequential(
            separable(3, 16, 5, stride=2), m[0], norms[0], halve,
            m[1], m[2], halve, m[3], norms[1], m[4], m[5],
            nn.AdaptiveAvgPool2d(32), halve, m[6], norms[2], halve, m[7], halve, m[8],
            nn.Flatten(), nn.Linear(DEPTHS[-1] * 16, FEATURES),
        )  # fmt: skip
        for layer in self.modules():  # With so few norms, the default would let the signal die away.
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu" if layer.groups == 1 else "linear")
                nn.init.zeros_(layer.bias)

    def forward(self, batch: Tensor) -> Tensor:
        return functional.normalize(self.layers(batch).float())

    @torch.inference_mode()
    def embed(self, cutouts: list[Cutout]) -> Array:
        """n × 1 × (FEATURES + 1). It knows nothing of plainness, which is always 0."""
        rows = np.zeros((len(cutouts), 1, FEATURES + 1), np.float32)
        for first in range(0, len(cutouts), AT_ONCE):
            pictures = [padded(cutout, self.input_size[0]) for cutout in cutouts[first : first + AT_ONCE]]
            rows[first : first + AT_ONCE, 0, :-1] = self(as_batch(pictures, self)).cpu().numpy()
        return rows


def padded(cutout: Cutout, side: int) -> Picture:
    """The animal alone, as large as fits a black square."""
    height, width = (max(1, round(side * length / max(cutout.mask.shape))) for length in cutout.mask.shape)
    top, left, square = (side - height) // 2, (side - width) // 2, np.zeros((side, side, 3), np.uint8)
    square[top : top + height, left : left + width] = resized(
        cutout.picture * cutout.mask[..., None], width, height
    )
    return square
