"""DK-EffiPointMLP, and PointMLP where both of its additions are turned off.

The paper leaves open what follows: the first layer has half of the first stage's width, a neighbourhood is
normalised as in PointMLP, and a partial convolution has a kernel of one, since points have no order.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.polynomial import Polynomial
from torch import Tensor, nn

from herdmark.arrays import Array
from herdmark.dorsal.back import CELL, Back
from herdmark.dorsal.layout import Layout
from herdmark.dorsal.neighbours import nearest, shifted_and_thinned, spread_out
from herdmark.dorsal.network import ANGLES, BackNetwork

STAGES, BLOCKS, SQUEEZE, PART = 4, 2, 8, 4
HIDDEN = 256
STRETCH = (2, 4, 8)  # from metres, along her, across her and up


class PointNetwork(BackNetwork):
    def __init__(self, layout: Layout, keeps_size: bool) -> None:
        super().__init__()
        self.input_size, self.keeps_size = (layout.points, 3), keeps_size
        widths = [layout.width * 2**stage // 2 for stage in range(STAGES + 1)]
        self.first = _layer(3, widths[0])
        self.stages = nn.ModuleList(_Stage(*pair, layout) for pair in pairwise(widths))
        self.hidden, self.head = _layer(widths[-1], HIDDEN), nn.Linear(HIDDEN, ANGLES)

    def inputs(self, backs: Sequence[Back]) -> list[Tensor]:
        return self.tensors(np.array([self._cloud(back) for back in backs]))

    def features(self, clouds: Tensor) -> Tensor:
        features, points = self.first(clouds), clouds
        for number, stage in enumerate(self.stages):
            centres = clouds[:, : clouds.shape[1] >> number]
            features, points = stage(centres, points, features), centres
        hidden: Tensor = self.hidden(features.mean(1))
        return hidden

    def forward(self, clouds: Tensor) -> Tensor:
        angles: Tensor = self.head(self.features(clouds))
        return angles

    def _cloud(self, back: Back) -> Array:
        points = spread_out(back.points, self.input_size[0])
        cloud: Array = points - points.mean(0)
        if not self.keeps_size:
            return np.asarray(cloud / np.linalg.norm(cloud, axis=1).max())
        # A pig's carriage varies far more than her relief, and a short training does not learn to ignore it.
        along = np.arange(len(back.ridge)) * CELL
        heights = points[:, 2] - Polynomial.fit(along, back.ridge, 3)(points[:, 0])
        cloud[:, 2] = heights - heights.mean()
        return np.asarray(cloud * STRETCH)


class _Stage(nn.Module):
    def __init__(self, channels: int, width: int, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        self.scale, self.shift = (
            nn.Parameter(torch.ones(channels + 3)),
            nn.Parameter(torch.zeros(channels + 3)),
        )
        before, after = ([_Block(width, layout.efficient) for _ in range(BLOCKS)] for _ in range(2))
        self.on_neighbours = nn.Sequential(_layer(2 * channels + 3, width), *before)
        self.on_centres = nn.Sequential(*[_Excitation(width)] * layout.efficient, *after)

    def forward(self, centres: Tensor, points: Tensor, features: Tensor) -> Tensor:
        """The centres are the first of the points."""
        near = nearest(centres, points, self.layout.neighbours)
        if self.layout.dual_branch:
            wider = shifted_and_thinned(centres, points, self.layout.neighbours, self.training)
            near = torch.cat([near, wider], 2)
        placed = torch.cat([features, points], 2)
        rows = near + points.shape[1] * torch.arange(len(near), device=near.device)[:, None, None]
        own = placed[:, : centres.shape[1], None]
        edges = placed.flatten(0, 1).index_select(0, rows.flatten()).view(*near.shape, -1) - own
        edges = edges * (self.scale / (edges.std((1, 2, 3), keepdim=True) + 1e-5)) + self.shift
        both = torch.cat([edges, own[..., :-3].expand(*near.shape, -1)], 3)
        result: Tensor = self.on_centres(self.on_neighbours(both).max(2).values)
        return result


class _Block(nn.Module):
    def __init__(self, width: int, partial: bool) -> None:
        super().__init__()
        first, second = (
            _Partial(width) if partial else nn.Linear(width, width, bias=False) for _ in range(2)
        )
        self.layers = nn.Sequential(first, _Norm(width), nn.ReLU(inplace=True), second, _Norm(width))

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.layers(features))


class _Partial(nn.Linear):
    """PConv1D: the first quarter of the channels is mixed, and the rest pass as they are."""

    def __init__(self, width: int) -> None:
        super().__init__(width // PART, width // PART, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        mixed, kept = input.tensor_split([self.in_features], -1)
        return torch.cat([super().forward(mixed), kept], -1)


class _Excitation(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = width // SQUEEZE
        self.gate = nn.Sequential(nn.Linear(width, narrow), nn.ReLU(), nn.Linear(narrow, width), nn.Sigmoid())

    def forward(self, features: Tensor) -> Tensor:
        weighted: Tensor = features * self.gate(features.mean(1, keepdim=True))
        return weighted


class _Norm(nn.BatchNorm1d):
    """For channels that come last."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, -2)).view_as(input)


def _layer(channels: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(channels, width, bias=False), _Norm(width), nn.ReLU(inplace=True))
