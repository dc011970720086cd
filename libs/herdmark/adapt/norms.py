"""Domain-specific batch norm: all else is shared, but each domain has its own scales, shifts and statistics.

Outside a network, a domain's *norms* are 4 × channels: those four rows, layer after layer.
"""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.func import functional_call

from herdmark.coat.network import FlatNetwork

ROWS = ("weight", "bias", "running_mean", "running_var")


def layers_of(network: nn.Module) -> dict[str, nn.Module]:
    """Not that of the plainness, which would make a herd of black cows seem as patterned as any."""
    return {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d) and not name.startswith("summary.")
    }


def norms_of(holder: nn.Module) -> Tensor:
    layers = layers_of(holder).values()
    return torch.stack([torch.cat([getattr(layer, row) for layer in layers]) for row in ROWS]).detach()


@torch.no_grad()
def set_norms(holder: nn.Module, norms: Tensor) -> None:
    for row, values in zip(ROWS, norms, strict=True):
        tensors = [getattr(layer, row) for layer in layers_of(holder).values()]
        for tensor, part in zip(tensors, values.split(list(map(len, tensors))), strict=True):
            tensor.copy_(part)


@torch.no_grad()
def estimated(network: nn.Module, batches: Iterable[Tensor]) -> Tensor:
    """Its norms, with the statistics of these pictures."""
    torch.optim.swa_utils.update_bn(batches, twin := deepcopy(network))
    return norms_of(twin)


def nearest(own: Tensor, known: Iterable[Tensor]) -> Tensor:
    """The norms whose statistics are most like a new domain's, by the symmetric KL divergence."""

    def divergence(other: Tensor) -> float:
        gap, first, second = (own[2] - other[2]) ** 2, own[3] + 1e-5, other[3] + 1e-5
        return float(((first + gap) / second + (second + gap) / first).log().mean())

    return min(known, key=divergence)


class ManyNorms(nn.Module):
    """A network with a set of norms for each of the few domains that are in a training step."""

    def __init__(self, network: FlatNetwork, sets: int) -> None:
        super().__init__()
        self.network, layers = network, layers_of(network)
        self._names = list(layers)
        self.sets = nn.ModuleList(deepcopy(nn.ModuleList(layers.values())) for _ in range(sets))
        for layer in layers.values():
            layer.requires_grad_(False)  # A set always stands in for it.

    def forward(self, batch: Tensor, number: int) -> Any:
        own = {
            f"{name}.{key}": tensor
            for name, layer in zip(self._names, self.sets[number].children(), strict=True)
            for key, tensor in layer.state_dict(keep_vars=True).items()
        }
        return functional_call(self.network, own, batch)

    def train(self, mode: bool = True) -> Self:
        super().train(False)
        for name in self._names:
            self.network.get_submodule(name).train(mode)
        return self

    def plain(self, norms: Tensor) -> FlatNetwork:
        set_norms(network := deepcopy(self.network).eval(), norms)
        return network
