"""A round's labels for one domain, and batches of four identities with four shots each."""

from typing import NamedTuple

import numpy as np

from herdmark.adapt.domain import NONE, Domain, rows_by
from herdmark.adapt.views import ASPECTS, GAPS
from herdmark.arrays import Array

IDENTITIES, SHOTS = 4, 4
MAX_CLASSES = 512  # of a domain in one round, which could not draw many more
SLACK = 60.0  # degrees, by which a shot may be further from the view than one that is passed over
SAME_TRACK = 30.0  # degrees. Another track shows her in another light, and so teaches more.


class Labels(NamedTuple):
    """For each crop. Her two flanks are two classes of one identity, and neither counts against the other."""

    identities: Array
    classes: Array
    turned: Array  # by half, to lie as the others of her class do


def labelled(
    identities: Array, vectors: Array, views: Array | None, rng: np.random.Generator
) -> tuple[Labels, Array]:
    """With the centre of each class. `vectors` is n × ways × d."""
    labels = Labels(*(np.full(len(identities), start) for start in (NONE, NONE, 0)))
    herd, centres = list(rows_by(identities).values()), list[Array]()
    for number, index in enumerate(rng.permutation(len(herd))):
        rows = herd[index]
        parts = rows_by(np.zeros_like(rows) if views is None else ASPECTS[views[rows]]).values()
        if len(centres) + len(parts) > MAX_CLASSES:
            break
        labels.identities[rows], labels.turned[rows] = number, _turned(vectors[rows], rng)
        for own in (rows[part] for part in parts):
            labels.classes[own] = len(centres)
            centres.append(vectors[own, labels.turned[own]].mean(0))
    return labels, np.reshape(centres, (-1, vectors.shape[2]))


def _turned(vectors: Array, rng: np.random.Generator) -> Array:
    """Nobody says which end is the head, so they are laid the way round that they look most alike."""
    centre = vectors[rng.integers(len(vectors)), rng.integers(vectors.shape[1])]
    for _ in range(3):
        ways: Array = (vectors @ centre).argmax(1)
        centre = vectors[np.arange(len(vectors)), ways].mean(0)
    return ways


class Batches:
    def __init__(self, domain: Domain, labels: Labels, like_views: bool) -> None:
        self.domain, self.labels, self._like_views = domain, labels, like_views
        self.herd = list(rows_by(labels.identities).values())
        self.owners = np.full(MAX_CLASSES, NONE)  # the identity of each class
        self.owners[labels.classes[labels.classes != NONE]] = labels.identities[labels.classes != NONE]
        identity_of = {track: labels.identities[rows[0]] for track, rows in rows_by(domain.tracks).items()}
        self._met = np.zeros((len(self.herd), len(self.herd)), bool)
        for pair in domain.apart.tolist():
            one, other = (identity_of.get(track, NONE) for track in pair)
            if NONE not in (one, other):
                self._met[one, other] = self._met[other, one] = True

    def draw(self, rng: np.random.Generator) -> Array:
        """Rows. Those who were seen with the first come before others, because they are surely not she."""
        first = rng.integers(len(self.herd))
        eagerness = rng.random(len(self.herd)) + self._met[first]
        eagerness[first] = np.inf
        example = rng.choice(self.herd[first])
        chosen = np.argsort(-eagerness)[:IDENTITIES]
        return np.concatenate([self._shots(self.herd[identity], example, rng) for identity in chosen])

    def _shots(self, rows: Array, example: int, rng: np.random.Generator) -> Array:
        def remoteness(row: int) -> Array:
            gaps = GAPS[self.domain.views[row], self.domain.views[rows]] * self._like_views
            return np.asarray(gaps + rng.uniform(0, SLACK, len(rows)))

        lead, tracks = rows[remoteness(example).argmin()], self.domain.tracks
        order = np.argsort(remoteness(lead) + SAME_TRACK * (tracks[rows] == tracks[lead]))
        return np.resize([lead, *rows[order][rows[order] != lead]], SHOTS)
