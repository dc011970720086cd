"""A muzzle's embedding only says whose print to look at. It is the print that earns a name."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from herdmark.arrays import Array
from herdmark.closeup.prints import Print
from herdmark.gallery.matching import Gallery

COMPARED, OF_ONE_ANIMAL = 12, 3  # references
UNPROVEN = 2.0  # the most evidence that an embedding gives, which is too little for a name in any herd
CHANCE = 9  # places that agree between two animals' prints, at the very most
ENOUGH = 30  # More proves no more, so that a cow who is enrolled twice gets neither number.


def with_prints(
    gallery: Gallery,
    evidence: Array,
    embedding: Array,
    asked: Print,
    print_of: Callable[[int], Print],
    favour: Array | float = 0,
) -> Array:
    """`print_of` takes a reference's id. `favour` makes one likelier to be among those compared."""
    agreement, compared = np.zeros(len(gallery.herd)), Counter[int]()
    ranking = gallery.likeness(embedding) + favour
    for row in np.argsort(-ranking)[: np.isfinite(ranking).sum()]:
        column = int(np.searchsorted(gallery.herd, gallery.animals[row]))
        if compared[column] < OF_ONE_ANIMAL and agreement[column] < ENOUGH:
            agreement[column] = max(agreement[column], asked.agreement(print_of(int(gallery.ids[row]))))
            compared[column] += 1
        if compared.total() == COMPARED:
            break
    hint = UNPROVEN - np.logaddexp(0, UNPROVEN - evidence)
    return np.where(agreement > CHANCE, hint.clip(0) + agreement.clip(max=ENOUGH) - CHANCE, hint)
