"""The bottom-up pose network of the coat paper's section 2.3: 6 + 24 + 3 maps for a whole frame."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from herdmark.arrays import Picture
from herdmark.vision.backbone import as_batch, dilated_block
from herdmark.vision.pyramid import STRIDE, Pyramid, fitted
from herdmark.vision.skeleton import ASSOCIATION, BEHAVIOUR, LOCATION, Skeletons, assembled


class Hourglass(nn.Module):
    """The paper only cites its network. This stands for it: an encoder and a decoder, with skips."""

    def __init__(self, outputs: int) -> None:
        super().__init__()

        def block(inputs: int, width: int) -> nn.Sequential:
            return nn.Sequential(*dilated_block(inputs, 1, width), *dilated_block(width, 1, width))

        self.down = nn.ModuleList(map(block, (3, 16, 32, 64, 128, 256), (16, 32, 64, 128, 256, 256)))
        self.up = nn.ModuleList(map(block, (256 + 256, 256 + 128, 128 + 64), (256, 128, 64)))
        self.head = nn.Conv2d(64, outputs, 1)

    def forward(self, batch: Tensor) -> Tensor:
        levels = [self.down[0](batch)]
        for block in self.down[1:]:
            levels.append(block(functional.max_pool2d(levels[-1], 2)))
        features = levels.pop()
        for block in self.up:
            features = block(torch.cat([functional.interpolate(features, scale_factor=2.0), levels.pop()], 1))
        maps: Tensor = self.head(features)
        return maps


class PoseNetwork(nn.Module):
    def __init__(self, side: int, paper: bool) -> None:
        super().__init__()
        self.input_size = (side * 9 // 16, side)
        self.maps = Hourglass(BEHAVIOUR.stop) if paper else Pyramid(BEHAVIOUR.stop, pretrained=False)
        for parameter in self.maps.head.parameters():  # Nearly all of every map is zero.
            nn.init.zeros_(parameter)

    def forward(self, batch: Tensor) -> Tensor:
        maps = self.maps(batch).float()
        return torch.cat([maps[:, : BEHAVIOUR.start], maps[:, BEHAVIOUR].softmax(1)], 1)

    @torch.inference_mode()
    def find_in_each(self, pictures: list[Picture]) -> list[Skeletons]:
        found = []
        for picture in pictures:
            small = fitted(picture, self.input_size[1])
            cells = assembled(self(as_batch([small], self))[0].cpu().numpy())
            scale = STRIDE * np.divide(picture.shape[1::-1], small.shape[1::-1])
            found.append(Skeletons((cells.keypoints + 0.5) * scale, cells.behaviours))
        return found


def pose_losses(maps: Tensor, truth: Tensor, counted: Tensor) -> Tensor:
    """The three terms of equation 1, before their weights. Cells that are not `counted` may hold anything."""
    location = (counted * (maps - truth)[:, LOCATION] ** 2).mean()
    linked = truth[:, ASSOCIATION] != 0
    association = (linked * (maps - truth)[:, ASSOCIATION] ** 2).sum() / (1 + linked.sum())
    shown = truth[:, BEHAVIOUR]
    behaviour = -(shown * (maps[:, BEHAVIOUR] + 1e-10).log()).sum() / (1 + shown.sum())
    return torch.stack([location, association, behaviour])
