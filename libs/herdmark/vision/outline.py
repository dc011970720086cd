"""The outline of an animal that fills its picture.

The teacher needs to see an animal's surroundings. Given a close crop it takes the whole rectangle, or one
patch of the coat, so close crops have a small network of their own.
"""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from herdmark.arrays import Mask, Picture
from herdmark.vision.backbone import as_batch, dilated_block, resnet_stages
from herdmark.vision.cutout import Cutout, box_of, largest_piece, resized

SIZE = 64
CLOSE_CROP = 0.55  # An animal whose box takes more of the picture than this was cropped.
ZOOMS = 3


class OutlineNetwork(nn.Module):
    input_size = (SIZE, SIZE)

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.trunk = resnet_stages(2, pretrained)
        self.head = nn.Sequential(
            *dilated_block(128, 2), *dilated_block(64, 3), *dilated_block(64, 1),
            nn.Conv2d(64, 16, 1), nn.PixelShuffle(4),
        )  # fmt: skip

    def forward(self, batch: Tensor) -> Tensor:
        """Logits at half the input's size."""
        logits: Tensor = self.head(self.trunk(batch))[:, 0]
        return logits

    @torch.inference_mode()
    def trace(self, picture: Picture) -> Mask:
        small = resized(picture, SIZE, SIZE)
        turned = self(as_batch([np.rot90(small, turns) for turns in range(4)])).numpy()
        logits = np.mean([np.rot90(guess, -turns) for turns, guess in enumerate(turned)], axis=0)
        inside = resized(logits, picture.shape[1], picture.shape[0]) > 0
        mask: Mask = ndimage.binary_fill_holes(largest_piece(inside))
        return mask if mask.any() else ~mask

    def cut_out(self, picture: Picture) -> Cutout:
        """Closes in on an animal that turns out not to fill the picture."""
        mask = self.trace(picture)
        for _ in range(ZOOMS):
            left, top, right, bottom = box_of(mask)
            if (right - left) * (bottom - top) > CLOSE_CROP * mask.size:
                break
            dx, dy = (right - left) // 8, (bottom - top) // 8
            picture = picture[max(0, top - dy) : bottom + dy, max(0, left - dx) : right + dx]
            mask = self.trace(picture)
        return Cutout.around(picture, mask)
