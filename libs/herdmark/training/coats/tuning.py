"""Teaching either coat network on pictures of known animals."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from PIL import Image, ImageEnhance
from torch import Tensor, nn

from herdmark.arrays import Array, Picture
from herdmark.coat.align import WIDTH, trunk_frame
from herdmark.coat.batches import KINDS, Drawn, Groups, Portrait, behaviour_chances, kind_of
from herdmark.coat.inception import InceptionNetwork, padded
from herdmark.coat.loss import histogram_loss, pair_loss
from herdmark.coat.network import CoatNetwork
from herdmark.gallery.similarity import cosine
from herdmark.training.coats.lesson import GROUP, HALF_TURN, augmented, simulated_groups, simulated_loss
from herdmark.training.lesson import Lesson
from herdmark.training.recipe import Recipe
from herdmark.vision.cutout import Cutout, shrunk
from herdmark.weights import default_weights
from herdmark.weights.networks import loaded

REVIEWED = 600  # pictures, at most


class OnPortraits(Lesson):
    chances: Tensor  # of each kind of behaviour

    def __init__(self, recipe: Recipe, network: nn.Module, portraits: list[Portrait], each: int) -> None:
        super().__init__(recipe, network)
        self.portraits, self._groups = portraits, Groups(portraits, each)
        self.register_buffer("chances", torch.ones(KINDS))

    def group(self, size: int, rng: np.random.Generator) -> list[Drawn]:
        if self.recipe.like_views:
            return self._groups.alike(size, self.chances.cpu().numpy().astype(float), rng)
        return self._groups.anyhow(size, rng)


class PaperCoatLesson(OnPortraits):
    network: InceptionNetwork

    def __init__(self, recipe: Recipe, portraits: list[Portrait]) -> None:
        """A tenth of the pictures is kept back, to learn which behaviours need more practice."""
        self._validation = portraits[9::10]
        training = [portrait for n, portrait in enumerate(portraits) if n % 10 != 9]
        super().__init__(recipe, InceptionNetwork(recipe.side), training, each=5)

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        losses = []
        for group in (self.group(5, rng) for _ in range(batch)):
            pictures = [
                _as_the_paper_augments(self.portraits[n].cutout, drawn.mirrored, self.recipe.side, rng)
                for drawn in group
                for n in drawn.portraits
            ]
            vectors = self.run(pictures)
            losses.append(histogram_loss(vectors, torch.arange(len(vectors), device=vectors.device) // 5))
        return torch.stack(losses).mean()

    def review(self, tenths: int) -> None:
        available = self._groups.available
        if 5 <= tenths < 10 and self._validation and available.sum() > 1:
            known, asked = (some[:: 1 + len(some) // REVIEWED] for some in (self.portraits, self._validation))
            references, queries = (self.network.embed([p.cutout for p in some]) for some in (known, asked))
            nearest = cosine(queries, references[:, 0]).argmax(1)
            right = np.array([known[n].animal == p.animal for n, p in zip(nearest, asked, strict=True)])
            kinds = np.array([kind_of(portrait.view) for portrait in asked])
            accuracies = np.bincount(kinds, right, KINDS) / np.bincount(kinds, minlength=KINDS).clip(1)
            self.chances[available] = self.chances.new_tensor(behaviour_chances(accuracies[available]))


class CompactCoatLesson(OnPortraits):
    """A few dozen real animals are soon learned by heart. So it starts from the simulator's weights, goes on
    seeing simulated cows, and makes new animals from halves of two real ones."""

    network: CoatNetwork

    def __init__(self, recipe: Recipe, portraits: list[Portrait]) -> None:
        small = [replace(portrait, cutout=_shrunk(portrait.cutout)) for portrait in portraits]
        super().__init__(recipe, loaded(CoatNetwork(), default_weights("coat")), small, each=2)
        self._frames = [trunk_frame(portrait.cutout.mask) for portrait in small]
        self._first_sight = self.network.embed([portrait.cutout for portrait in small])[..., :-1]
        self._simulated = simulated_groups(recipe.seed + 1)

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        losses = []
        for _ in range(batch):
            pairs = [self._pair(drawn, rng) for drawn in self.group(GROUP, rng)]
            pairs += [_spliced(one, other, rng) for one, other in zip(pairs[::2], pairs[1::2], strict=False)]
            vectors, commonness, _ = self.run([picture for pair in pairs for picture in pair])
            losses.append(pair_loss(vectors, commonness))
        losses.append(simulated_loss(self, map(self._simulated, self.simulated(1, rng)), rng))
        return torch.stack(losses).mean()

    def _pair(self, drawn: Drawn, rng: np.random.Generator) -> list[Picture]:
        """Nobody says which end is the head, so the two are laid the way round that they look most alike."""
        first, second = drawn.portraits
        turned = (self._first_sight[second] @ self._first_sight[first, 0]).argmax()
        frames = self._frames[first], self._frames[second] @ (HALF_TURN if turned else np.eye(3))
        both = np.diag([1, -1 if drawn.mirrored else 1, 1]) @ (HALF_TURN if rng.random() < 0.5 else np.eye(3))
        return [
            augmented(self.portraits[n].cutout, frame @ both, rng)
            for n, frame in zip(drawn.portraits, frames, strict=True)
        ]


def _spliced(front: list[Picture], back: list[Picture], rng: np.random.Generator) -> list[Picture]:
    """Upside down, so that neither half is just what its owner shows in the same group."""
    share = ((np.arange(WIDTH) - rng.uniform(0.35, 0.65) * WIDTH) / 6 + 0.5).clip(0, 1)[:, None]
    return [(a * share + b * (1 - share)).astype(np.uint8)[::-1] for a, b in zip(front, back, strict=True)]


def _shrunk(cutout: Cutout) -> Cutout:
    mask: Array = shrunk(cutout.mask.astype(np.float32), 160)
    return Cutout(shrunk(cutout.picture, 160), mask >= min(0.5, mask.max()))


def _as_the_paper_augments(cutout: Cutout, mirrored: bool, side: int, rng: np.random.Generator) -> Picture:
    image = Image.fromarray(cutout.picture)
    for jitter in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = jitter(image).enhance(rng.uniform(0.75, 1.25))
    square = padded(Cutout(np.array(image), cutout.mask), side)[:, :: -1 if mirrored else 1]
    warp = cv2.getRotationMatrix2D((side / 2, side / 2), rng.uniform(-10, 10), rng.uniform(0.85, 1.1))
    warp[0] += rng.uniform(-0.1, 0.1) * (warp[1] - (0, 0, side / 2))  # shear
    picture: Picture = cv2.warpAffine(square, warp, (side, side))
    band = round(rng.uniform(0, 0.4) * side)
    start = rng.integers(side - band + 1)
    picture.swapaxes(0, int(rng.integers(2)))[start : start + band] = 0
    return picture
