"""Between networks and weight files."""

from typing import TypeVar

import safetensors.torch
from torch import nn

from herdmark.weights import Card

Network = TypeVar("Network", bound=nn.Module)


def pack(network: nn.Module, card: Card) -> bytes:
    """At half precision, to keep the file small."""
    tensors = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).contiguous()
        for name, tensor in network.state_dict().items()
    }
    return safetensors.torch.save(tensors, {"card": card.model_dump_json()})


def loaded(network: Network, weights: bytes) -> Network:
    network.load_state_dict(safetensors.torch.load(weights))
    return network.eval()
