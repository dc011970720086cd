"""Between networks and weight files."""

from typing import Any, TypeVar

import safetensors.torch
from torch import nn

from herdmark.closeup.finder import FinderNetwork
from herdmark.closeup.mhaff import Mhaff
from herdmark.closeup.network import CompactNetwork
from herdmark.coat.inception import InceptionNetwork
from herdmark.coat.network import CoatNetwork
from herdmark.coat.resnet import PooledResNet
from herdmark.dorsal.layout import Layout
from herdmark.dorsal.network import BackNetwork, HeightMapNetwork
from herdmark.dorsal.point_mlp import PointNetwork
from herdmark.modalities import MODALITIES
from herdmark.vision.backbone import best_device
from herdmark.vision.outline import OutlineNetwork
from herdmark.vision.pose import PoseNetwork
from herdmark.vision.posture import PostureNetwork
from herdmark.vision.runtime import tuned
from herdmark.vision.segmenter import CompactSegmenter
from herdmark.vision.student import Student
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


def network_of(weights: bytes) -> Any:
    """The network that the file's card describes, ready to use."""
    return loaded(_described_by(Card.of(weights)), weights).to(best_device())


def served(weights: bytes) -> Any:
    """For inference alone, in the tuned runtime."""
    card, network = Card.of(weights), network_of(weights)
    # Mask R-CNN's steps depend on what it finds, as do the point networks'. Transformers are no quicker.
    if card.network != "compact" and card.family not in ("coat", "pose"):
        return network
    is_framewise = card.family in ("segment", "pose", "student", "finder")
    return tuned(network, exact=card.family in MODALITIES, sides=(2, 3) * is_framewise)


def back_network(design: str, recipe: dict[str, Any]) -> BackNetwork:
    return HeightMapNetwork() if design == "compact" else PointNetwork(Layout(**recipe), design != "paper")


def _described_by(card: Card) -> nn.Module:
    side, paper = card.input_size[1], card.network == "paper"
    match card.family:
        case "coat" if card.network == "resnet":
            return PooledResNet()
        case "coat":
            return InceptionNetwork(side) if paper else CoatNetwork()
        case "segment" if paper:
            from herdmark.vision.mask_rcnn import PaperSegmenter  # Its libraries take a second to load.

            return PaperSegmenter(side)
        case "segment":
            return CompactSegmenter(side)
        case "pose":
            return PoseNetwork(side, paper)
        case "face" | "muzzle":
            return CompactNetwork(card.family) if card.network == "compact" else Mhaff(card.family, paper)
        case "dorsal":
            return back_network(card.network, card.recipe)
        case "finder":
            return FinderNetwork()
        case "posture":
            return PostureNetwork()
        case "outline":
            return OutlineNetwork()
        case "student":
            return Student(side)
