"""Pretrained layers that are never trained. A process has one copy of each, and no weight file has any."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from herdmark.vision.backbone import MEAN, STD, best_device, timm_network
from herdmark.vision.hub import BASE_VIT, Hosted, fetched
from herdmark.vision.runtime import tuned


@cache
def early_stages(model: Hosted, stages: int) -> nn.Module:
    network, names = timm_network(model), ["conv1", "bn1", "act1", "maxpool", "layer1", "layer2", "layer3"]
    layers = nn.Sequential(*map(network.get_submodule, names[: 4 + stages]))
    return tuned(layers.requires_grad_(False).eval().to(best_device()), exact=True, sides=(2, 3))


def patches(model: Hosted, batch: Tensor) -> Tensor:
    """A vision transformer's tokens, laid out as a picture: n × features × rows × columns."""
    network = _transformer(model)
    side = network.config.patch_size
    grid = [round(length / side) for length in batch.shape[2:]]
    pixels = functional.interpolate(batch, [side * cells for cells in grid], mode="bilinear")
    if model == BASE_VIT:  # It was trained on pixels from -1 to 1.
        pixels = (
            2 * (pixels * pixels.new_tensor(STD)[:, None, None] + pixels.new_tensor(MEAN)[:, None, None]) - 1
        )
    with torch.no_grad():
        tokens: Tensor = network(pixels).last_hidden_state[:, 1:]
    return tokens.transpose(1, 2).unflatten(2, grid)  # type: ignore[no-any-return]


@cache
def _transformer(model: Hosted) -> Any:
    from transformers import AutoModel  # It takes seconds to load, and most close-ups need none.
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()  # It would list the heads that are not used.
    return AutoModel.from_pretrained(fetched(*model)).requires_grad_(False).eval().to(best_device())
