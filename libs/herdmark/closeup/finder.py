"""Where in a picture the faces and muzzles are: a small head on a frozen vision transformer."""

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import box_iou

from herdmark.arrays import Array, Picture
from herdmark.closeup.frozen import patches
from herdmark.modalities import CLOSE_UPS
from herdmark.vision.backbone import as_batch
from herdmark.vision.cutout import resized
from herdmark.vision.hub import SMALL_VIT

SIDE, PATCH = 224, 14
SURE = 0.6


class FinderNetwork(nn.Module):
    input_size = (SIDE, SIDE)

    def __init__(self) -> None:
        super().__init__()
        self.head = nn.Sequential(
            nn.Dropout2d(0.3),  # It must not lean on the few features that only simulated cows have.
            nn.Conv2d(384, 48, 1),
            nn.ReLU(),
            *(layer for n in (1, 2, 4) for layer in (nn.Conv2d(48, 48, 3, padding=n, dilation=n), nn.ReLU())),
            nn.Conv2d(48, 5 * len(CLOSE_UPS), 1),
        )

    def seen(self, picture: Picture) -> Tensor:
        """At the area of the input size, and in about the picture's own shape."""
        stretch = np.sqrt(np.clip(picture.shape[1] / picture.shape[0], 1 / 3, 3))
        width, height = (PATCH * round(SIDE / PATCH * factor) for factor in (stretch, 1 / stretch))
        return patches(SMALL_VIT, as_batch([resized(picture, width, height)], self))

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """For each kind and patch: the logit of being in one, and its box as fractions of the picture."""
        output = self.head(tokens).flatten(2).unflatten(1, (len(CLOSE_UPS), 5)).mT
        reach = output[..., 1:].clamp(max=4).exp() * 2 / tokens.new_tensor(tokens.shape[:1:-1]).repeat(2)
        return output[..., 0], middles(tokens).repeat(1, 2) + reach * reach.new_tensor([-1, -1, 1, 1])

    @torch.inference_mode()
    def find_in_each(self, pictures: list[Picture]) -> list[list[Array]]:
        """For each picture and kind, the boxes."""
        outputs = (self(self.seen(picture)) for picture in pictures)
        return [list(map(_agreed, logits[0].sigmoid().cpu(), boxes[0].cpu())) for logits, boxes in outputs]


def middles(tokens: Tensor) -> Tensor:
    """Of the patches, as x and y."""
    down, across = ((torch.arange(n, device=tokens.device) + 0.5) / n for n in tokens.shape[2:])
    return torch.cartesian_prod(down, across).flip(1)


def _agreed(chances: Tensor, boxes: Tensor) -> Array:
    """Each is the mean of the patches' boxes that overlap the surest one."""
    found, overlaps = [], box_iou(boxes, boxes)
    while chances.max() >= SURE:
        overlap = overlaps[chances.argmax()]
        weights = chances**2 * (overlap > 0.3)
        found.append((weights @ boxes / weights.sum()).clamp(0, 1).tolist())
        chances = chances * (overlap < 0.05)
    return np.array(found).reshape(-1, 4)
