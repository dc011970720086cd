"""A model of several domains: one network, and a set of norms for each."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from herdmark.adapt.domain import Domain
from herdmark.adapt.norms import estimated, nearest, norms_of, set_norms
from herdmark.coat.network import FlatNetwork
from herdmark.errors import HerdmarkError
from herdmark.frames.files import require_content
from herdmark.training.adaptation.pictures import samples
from herdmark.training.adaptation.recipe import AdaptRecipe
from herdmark.training.cards import PRETRAINED
from herdmark.vision.backbone import MEAN, STD, timm_name
from herdmark.vision.hub import RESNET_18
from herdmark.weights import Card, default_weights
from herdmark.weights.networks import network_of, pack

NORMS, CONTRIBUTORS = "norms/", "contributors/"
DESIGNS: dict[str, Literal["compact", "resnet"]] = {"compact": "compact", "paper": "resnet"}


@dataclass(frozen=True)
class Joint:
    weights: bytes  # an ordinary weight file, with the source's norms
    norms: dict[str, Tensor] = field(default_factory=dict)  # of each target
    contributors: frozenset[str] = frozenset()  # the prefixes of the farms whose kept crops are in it

    @classmethod
    def first(cls, recipe: AdaptRecipe) -> Self:
        return cls.from_imagenet(recipe) if recipe.network == "paper" else cls(default_weights("coat"))

    @classmethod
    def from_imagenet(cls, recipe: AdaptRecipe) -> Self:
        card = Card(
            family="coat",
            network=DESIGNS[recipe.network],
            input_size=recipe.network_type.input_size,
            mean=MEAN,
            std=STD,
            backbone=PRETRAINED.format(timm_name(RESNET_18)),
            training_data="none",
            licence="Apache-2.0",
            recipe={},
        )
        return cls(pack(recipe.network_type(pretrained=True), card))

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        tensors = safetensors.torch.load(data)
        norms = {k.removeprefix(NORMS): tensors.pop(k) for k in sorted(tensors) if k.startswith(NORMS)}
        farms = frozenset(k.removeprefix(CONTRIBUTORS) for k in tensors if k.startswith(CONTRIBUTORS))
        own = {key: tensor for key, tensor in tensors.items() if not key.startswith(CONTRIBUTORS)}
        return cls(safetensors.torch.save(own, {"card": Card.of(data).model_dump_json()}), norms, farms)

    @classmethod
    def read(cls, path: Path, recipe: AdaptRecipe) -> Self:
        require_content(path)
        try:
            joint = cls.unpack(path.read_bytes())
        except (SafetensorError, KeyError):
            raise HerdmarkError(f"{path}: not a model.safetensors from `herdmark adapt --out`") from None
        if not joint.suits(recipe):
            raise HerdmarkError(f"{path}: not a coat model of the recipe's network, {recipe.network}")
        return joint

    def suits(self, recipe: AdaptRecipe) -> bool:
        return (self.card.family, self.card.network) == ("coat", DESIGNS[recipe.network])

    def pack(self) -> bytes:
        norms = {NORMS + name: values.cpu().clone() for name, values in self.norms.items()}
        farms = {CONTRIBUTORS + prefix: torch.zeros(1) for prefix in self.contributors}
        tensors = safetensors.torch.load(self.weights) | norms | farms
        return safetensors.torch.save(tensors, {"card": self.card.model_dump_json()})

    @property
    def card(self) -> Card:
        return Card.of(self.weights)

    def network(self) -> FlatNetwork:
        network: FlatNetwork = network_of(self.weights)
        return network

    def network_for(self, name: str, domain: Domain) -> FlatNetwork:
        """With the domain's own norms or, if it has none, those of the domain that it most resembles."""
        network = self.network()
        if name in self.norms:
            set_norms(network, self.norms[name])
        elif self.norms:
            own = estimated(network, samples(network, [domain])).cpu()
            set_norms(network, nearest(own, [norms_of(network).cpu(), *self.norms.values()]))
        return network
