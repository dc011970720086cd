"""Flat pictures on their way into a network."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from torch import Tensor

from herdmark.adapt.domain import Domain, shown
from herdmark.arrays import Array
from herdmark.coat.align import OUTSIDE
from herdmark.coat.network import FlatNetwork
from herdmark.training.augment import relit
from herdmark.training.lesson import quickly
from herdmark.vision.backbone import as_batch

PAPERS_SHIFT = 10  # pixels
AT_ONCE, STATISTICS_BATCHES = 64, 4


def varied(picture: Array, as_the_paper: bool, rng: np.random.Generator) -> Array:
    """The paper shifts and flips. We never flip: in a barn, that would make one flank of the other."""
    height, width, layers = picture.shape
    warp = np.eye(2, 3)
    if as_the_paper:
        picture = picture[:, :: rng.choice([-1, 1])]
        warp[:, 2] = rng.integers(-PAPERS_SHIFT, PAPERS_SHIFT + 1, 2)
    else:
        middle, bend = np.array([width, height]) / 2, rng.normal(0, [[0.05, 0.04], [0.04, 0.06]])
        warp += np.column_stack([bend, rng.normal(0, 0.045, 2) * middle - bend @ middle])
    moved = cv2.warpAffine(picture, warp, (width, height), borderValue=(OUTSIDE,) * (layers - 1) + (0,))
    if not as_the_paper:
        lit = relit(np.ascontiguousarray(shown(moved)), rng)[..., : layers - 1]
        moved[..., :-1] = np.where(moved[..., -1:] > 127, lit, moved[..., :-1])
    return moved


def embedded(network: FlatNetwork, pictures: Array, upright: bool) -> Array:
    with quickly(network):
        return network.embed_flat(shown(pictures), ways=1 if upright else 2)


def samples(network: FlatNetwork, domains: Sequence[Domain]) -> Iterator[Tensor]:
    """Enough for batch-norm statistics: always the same pictures, from all the domains, either way round."""
    rng = np.random.default_rng(0)
    for _ in range(STATISTICS_BATCHES):
        yield as_batch(
            [
                np.rot90(shown(domain.pictures[row]), 0 if domain.upright else 2 * int(rng.integers(2)))
                for domain in domains
                for row in rng.integers(len(domain), size=max(1, AT_ONCE // len(domains)))
            ],
            network,
        )
