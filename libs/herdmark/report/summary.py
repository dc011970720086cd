"""A run's sightings, added up for each animal."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from statistics import median

from herdmark.herd.sightings import Sighting
from herdmark.pipeline import looks
from herdmark.stores.tables import Stream, Track

SLOTS = 300  # across a timeline, however long the video
PORTRAITS = 4


@dataclass
class Entry:
    """One animal, or one track that has no name."""

    key: str | int  # her name, or the track's id
    title: str
    track: int  # the number of her first track
    animal: str | None
    provisional: bool
    why_unnamed: str | None
    sightings: int = 0
    confidence_sum: float = 0.0
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by behaviour
    tracks: dict[int, float] = field(default_factory=dict)  # id → the quality of its portrait
    sizes: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # of her back

    @property
    def seen_s(self) -> float:
        return sum(self.seconds.values())

    @property
    def confidence(self) -> str:
        """Never rounded up to certainty."""
        return f"{min(self.confidence_sum / self.sightings, 0.99):.0%}"

    @property
    def size(self) -> dict[str, str]:
        return {name: f"{100 * median(metres):.0f} cm" for name, metres in self.sizes.items()}

    def add(self, sighting: Sighting, track: Track) -> None:
        self.sightings += 1
        self.confidence_sum += sighting.confidence
        self.seconds[sighting.behaviour] += sighting.duration_s
        self.tracks[track.id] = track.portrait_quality
        measured = {"Back length": sighting.length_m, "Width": sighting.width_m, "Height": sighting.height_m}
        for name, metres in measured.items():
            if metres:
                self.sizes[name].append(metres)


@dataclass
class Lane:
    """One entry's row in the timeline of one video."""

    entry: Entry
    slots: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add(self, sighting: Sighting, length_s: float) -> None:
        first, end = (
            round(SLOTS * s / length_s) for s in (sighting.offset_s, sighting.offset_s + sighting.duration_s)
        )
        for slot in range(min(first, SLOTS - 1), min(max(end, first + 1), SLOTS)):
            self.slots[slot][sighting.behaviour] += 1

    def spans(self) -> list[tuple[float, float, str]]:
        """Start and length, as percentages of the video, and behaviour."""
        usual = [self.slots[n].most_common(1)[0][0] if n in self.slots else None for n in range(SLOTS)]
        runs = [(behaviour, list(run)) for behaviour, run in groupby(range(SLOTS), usual.__getitem__)]
        return [
            (100 * run[0] / SLOTS, 100 * len(run) / SLOTS, behaviour) for behaviour, run in runs if behaviour
        ]


def why_unnamed(track: Track, stream: Stream) -> str:
    if track.clear_frames == 0:
        return "Never seen clearly: too small, or partly hidden."
    if looks.is_plain(track):
        return "The coat has too little pattern to tell her from others."
    if track.confidence >= 0.2:
        return "Like a known animal, but not enough to be sure."
    if stream.still:
        return "Like no known animal. New identities are made only from video, or by enrolling."
    return "Like no known animal, and not seen clearly for long enough to get an identity."


def duration(seconds: float) -> str:
    hours, rest = divmod(round(seconds), 3600)
    minutes, rest = divmod(rest, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"
