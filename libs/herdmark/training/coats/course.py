"""Coat models, which the cameras' tracks help to train and to measure."""

from sqlalchemy import select

from herdmark.adapt.domain import Glimpse
from herdmark.coat.batches import Portrait
from herdmark.evaluation import herds
from herdmark.evaluation.tracks import Pairs
from herdmark.gallery.calibration import Calibration
from herdmark.herd.farm import Books, Farm
from herdmark.stores.tables import Crop, Reference, Track
from herdmark.training.coats.farm_glimpses import fetched, newest_tracks
from herdmark.training.coats.tuning import CompactCoatLesson, PaperCoatLesson
from herdmark.training.course import TRACKS
from herdmark.training.gate import Check
from herdmark.training.herd_course import HerdCourse, trials
from herdmark.training.herd_gate import on_tracks
from herdmark.training.lesson import Lesson
from herdmark.weights import calibration_of, default_weights
from herdmark.weights.networks import network_of


class CoatCourse(HerdCourse):
    def farms_evidence(self, farm: Farm) -> dict[str, list[Portrait]]:
        with farm.reading() as books:
            tracks = newest_tracks(books)
        return super().farms_evidence(farm) | {TRACKS: list(fetched(farm, tracks))}

    def kept_of(self, books: Books, animal: int) -> list[Reference | Crop]:
        crops = select(Crop).join(Track).where(Track.animal_id == animal, Track.teaches).order_by(Crop.id)
        return [*super().kept_of(books, animal), *books.session.scalars(crops)]

    def is_enough(self, evidence: list[Portrait]) -> bool:
        return pairs.is_enough if (pairs := _pairs(evidence)) else herds.is_enough(evidence)

    def lesson(self, examples: list[Portrait]) -> Lesson:
        return (PaperCoatLesson if self.recipe.network == "paper" else CompactCoatLesson)(
            self.recipe, examples
        )

    def calibrate(self, lesson: Lesson, examples: list[Portrait]) -> Calibration:
        assert isinstance(lesson, PaperCoatLesson | CompactCoatLesson)
        start = calibration_of(default_weights("coat")) if isinstance(lesson, CompactCoatLesson) else None
        return trials(lesson.network, examples, start).calibrated(start)

    def check(self, farm: Farm, weights: bytes, name: str, evidence: list[Portrait]) -> Check:
        if (pairs := _pairs(evidence)) is None:
            return super().check(farm, weights, name, evidence)
        cutouts, models = [glimpse.cutout for glimpse in evidence], (farm.weights("coat"), weights)
        return on_tracks(
            name, *(pairs.showing(network_of(m).embed(cutouts), calibration_of(m)) for m in models)
        )


def _pairs(evidence: list[Portrait]) -> Pairs | None:
    """If it is of tracks, and not of known animals."""
    glimpses = [each for each in evidence if isinstance(each, Glimpse) and not each.animal]
    return Pairs.of(glimpses) if glimpses else None
