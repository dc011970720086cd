"""The ResNet-18 that most small networks start from, and the input that it expects."""

from collections.abc import Sequence

import numpy as np
import safetensors.torch
import timm
import torch
from torch import Tensor, nn

from herdmark.arrays import Picture
from herdmark.vision.hub import RESNET_18, Hosted, fetched

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


def timm_name(model: Hosted) -> str:
    return model[0].removeprefix("timm/")


def timm_network(model: Hosted, pretrained: bool = True) -> nn.Module:
    """With the pinned weights. timm itself would fetch the newest."""
    network = timm.create_model(timm_name(model))
    if pretrained:
        network.load_state_dict(safetensors.torch.load_file(fetched(*model) / "model.safetensors"))
    return network


def resnet_stages(stages: int, pretrained: bool) -> nn.Sequential:
    """ResNet-18 as far as its second stage (128 channels, stride 8) or its third (256, stride 16)."""
    resnet = timm_network(RESNET_18, pretrained)
    early = [resnet.get_submodule(name) for name in ("conv1", "bn1", "act1", "maxpool", "layer1")]
    # Edges are edges on any coat, and not training them saves a quarter of the time.
    frozen = nn.Sequential(*early).requires_grad_(False)
    return nn.Sequential(frozen, *(resnet.get_submodule(f"layer{n}") for n in range(2, stages + 1)))


def dilated_block(channels: int, dilation: int, width: int = 64) -> list[nn.Module]:
    convolution = nn.Conv2d(channels, width, 3, padding=dilation, dilation=dilation, bias=False)
    return [convolution, nn.BatchNorm2d(width), nn.ReLU()]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def as_batch(pictures: Sequence[Picture], network: nn.Module | None = None) -> Tensor:
    """Pictures of one size, normalised, as n × 3 × height × width, on the network's device."""
    scaled = torch.from_numpy(np.stack(pictures)).float() / 255
    batch = ((scaled - torch.tensor(MEAN)) / torch.tensor(STD)).permute(0, 3, 1, 2)
    return batch if network is None else batch.to(next(network.parameters()).device)
