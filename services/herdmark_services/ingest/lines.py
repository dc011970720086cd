"""Each camera's messages wait in a line of their own, so that one camera never holds up another.

Only the first of a line is with the models, because what they need to do depends on the frame before.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime

from herdmark.vision.detections import Detections
from herdmark_services.common.messages import AnyMessage, Frame


@dataclass(frozen=True)
class Expired:
    """Messages that Kafka deleted before they were read."""

    count: int
    start: datetime | None
    end: datetime | None


@dataclass(eq=False)
class Entry:
    offset: int
    appended: float  # when Kafka took it
    message: AnyMessage | Expired | None = None
    key: bytes | None = None
    value: bytes = b""
    fault: str | None = None  # which makes it a dead letter
    skipped: bool = False
    seen: Future[Detections | None] | None = None
    for_teacher: bool = False
    failures: int = 0  # that were its own, and no server's

    @property
    def frame(self) -> Frame:
        assert isinstance(self.message, Frame)
        return self.message

    @property
    def is_picture(self) -> bool:
        return isinstance(self.message, Frame) and self.message.since is None and not self.fault

    @property
    def needs_models(self) -> bool:
        return self.is_picture and not self.skipped and self.seen is None

    @property
    def is_ready(self) -> bool:
        return not self.needs_models and (self.seen is None or self.seen.done())

    def skip(self) -> None:
        emptied = self.frame.model_copy(update={"jpeg": b"", "depth": None})
        self.skipped, self.value, self.message = True, b"", emptied


@dataclass(eq=False)
class Line:
    farm: str
    lane: str
    partition: int
    camera: str | None
    entries: deque[Entry] = field(default_factory=deque)
    rests_until: float = 0.0

    @property
    def is_live(self) -> bool:
        return self.lane == "frames"

    @property
    def is_superseded(self) -> bool:
        """Whether its first picture still waits for the teacher, though a newer one has come."""
        first = self.entries[0]
        is_waiting = self.is_live and first.for_teacher and first.needs_models
        return is_waiting and any(entry.is_picture and entry is not first for entry in self.entries)

    def overdue(self, appended_before: float) -> Iterator[list[Entry]]:
        """Each picture but the newest that has waited too long, with the frames that refer to it."""
        group: list[Entry] = []
        for entry in list(self.entries):
            if entry.is_picture:
                if group:
                    yield group
                if entry.appended >= appended_before:
                    return
                group = [entry] if entry.needs_models else []
            elif group and isinstance(entry.message, Frame) and not entry.fault:
                group.append(entry)
