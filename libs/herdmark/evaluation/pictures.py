"""Evaluating by the very path that `enroll` and `match` take."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from herdmark.arrays import Array
from herdmark.closeup.prints import Print
from herdmark.errors import HerdmarkError
from herdmark.evaluation.dataset import Item
from herdmark.evaluation.metrics import Embedded
from herdmark.gallery.calibration import Calibration
from herdmark.gallery.matching import gallery_of
from herdmark.gallery.proof import with_prints
from herdmark.pipeline.looks import portrait
from herdmark.pipeline.subject import Reader


@dataclass(frozen=True)
class Pictures:
    references: Embedded
    queries: Embedded
    left_out: dict[Path, str]  # and why
    prints: dict[bool, list[Print]]  # of muzzles, by whether they are references

    @classmethod
    def read(cls, items: Iterable[Item], reader: Reader) -> Self:
        """A poor picture is no reference, but as a query it counts."""
        rows: dict[bool, list[tuple[object, ...]]] = {True: [], False: []}
        left_out, prints = dict[Path, str](), {True: list[Print](), False: list[Print]()}
        for item in items:
            s = reader.subject(item.path)
            if not s or (s.fault and item.is_reference):
                left_out[item.path] = str(s.fault) if s else s.reason
                continue
            for each in s.frames:
                shown = portrait(each.cutout, reader.modality, 200)
                rows[item.is_reference].append(
                    (item.animal, each.embedding, each.view, shown, item.light, bool(s.fault))
                )
            if reader.modality == "muzzle":
                prints[item.is_reference].append(Print.of(s.cutout.picture))
        if len({row[0] for row in rows[True]} & {row[0] for row in rows[False]}) < 2:
            path, why = next(iter(left_out.items()))
            raise HerdmarkError(f"{path}: too many pictures are left out, as this is: {why}")
        return cls(_embedded(rows[True]), _embedded(rows[False]), left_out, prints)

    def proven(self, calibration: Calibration) -> Array | None:
        """For muzzles, each query's evidence once the prints have been compared."""
        known, asked = self.references, self.queries
        gallery = gallery_of(known.animals, known.embeddings, known.views, calibration)
        evidence = [
            with_prints(
                gallery, gallery.evidence(embedding, view), embedding, own, self.prints[True].__getitem__
            )
            for embedding, view, own in zip(asked.embeddings, asked.views, self.prints[False], strict=False)
        ]
        return np.array(evidence) if evidence else None


def _embedded(rows: list[tuple[object, ...]]) -> Embedded:
    animals, embeddings, views, pictures, lights, faulty = map(list, zip(*rows, strict=True))
    return Embedded(
        np.array(animals), np.array(embeddings), views, pictures, np.array(lights), np.array(faulty)
    )
