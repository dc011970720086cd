"""Pictures on their way to the models: a student's at once, and the teacher's as the budget allows."""

import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread

from herdmark.arrays import Array
from herdmark.errors import HerdmarkError
from herdmark.frames.picture import size_of
from herdmark.herd import cameras, students
from herdmark.herd.farm import Farm
from herdmark.labels.taught import Agreement, labels_of
from herdmark.pipeline import live
from herdmark.vision.detections import Detections
from herdmark_services.common.arrivals import arrival_of
from herdmark_services.common.messages import Frame
from herdmark_services.common.service import log
from herdmark_services.common.settings import Settings
from herdmark_services.ingest import metrics
from herdmark_services.ingest.lines import Entry, Line
from herdmark_services.ingest.models import Models
from herdmark_services.ingest.storing import Brief
from herdmark_services.ingest.turns import TeacherBudget, Turns

MOST_AUDITS = 100  # that wait, each with its picture
# A learning camera's backlog is sampled down too, or it would hold up the others in its partition.
LATE_EVERY_S = 0.8 * live.HOLD_S
Work = Callable[[Farm, Line, Entry], Detections | None]


class ForTeacherError(Exception):
    """The camera has no student that knows this view."""


class Asking:
    def __init__(self, settings: Settings) -> None:
        self._models, self._budget = Models(settings), TeacherBudget(settings.teacher_share)
        self.turns, self._teachers_turns = Turns(), Turns()
        self.briefs: dict[tuple[str, str, str | None], Brief | None] = {}  # by farm, lane and camera
        self._taught_late: dict[tuple[str, str], tuple[str, float]] = {}  # a stream, and the offset in it
        # An audit has a line of its own, so that its camera does not wait for the teacher.
        self._audits: dict[tuple[str, str], Line] = {}
        self._audited: dict[Line, tuple[str, Array]] = {}  # the student, and its boxes

    def ask_students(self, lines: list[Line], farms: dict[str, Farm]) -> None:
        quick = [line for line in lines if not line.entries[0].for_teacher]
        self._hand_out(self.turns, quick, farms, self._see, lambda *_: True)

    def ask_teacher(self, lines: list[Line], farms: dict[str, Farm]) -> None:
        audits = []
        for key, line in list(self._audits.items()):
            if line.farm not in farms or line.entries[0].is_ready:
                del self._audits[key], self._audited[line]
            else:
                audits.append(line)
        slow = [line for line in lines if line.entries[0].for_teacher] + audits
        self._hand_out(self._teachers_turns, slow, farms, self._teach, self._budget.allows)

    def _hand_out(
        self,
        turns: Turns,
        lines: list[Line],
        farms: dict[str, Farm],
        work: Work,
        allows: Callable[[str, int], bool],
    ) -> None:
        def run(line: Line, entry: Entry, seen: Future[Detections | None], in_flight: int) -> None:
            asked_at = time.monotonic()
            try:
                found = work(farms[line.farm], line, entry)
            except Exception as error:
                return seen.set_exception(error)
            turns.answered(time.monotonic() - asked_at, in_flight)
            return seen.set_result(found)

        busy = Counter(line.farm for line in lines if line.entries[0].seen)
        while line := turns.next(
            (it for it in lines if it.entries[0].needs_models and allows(it.farm, busy[it.farm])),
            busy.total(),
        ):
            entry = line.entries[0]
            entry.seen = Future()
            busy[line.farm] += 1
            # A stop does not wait for it.
            Thread(target=run, args=(line, entry, entry.seen, busy.total()), daemon=True).start()

    def _see(self, farm: Farm, line: Line, entry: Entry) -> Detections | None:
        """None if it is stored already, or is to be skipped. What a student fails on goes to the teacher."""
        arrival = arrival_of(frame := entry.frame, line.lane)
        brief = self.briefs.pop((line.farm, line.lane, frame.camera), None)  # Storing leaves the next.
        if not (brief and brief.precedes(arrival)):
            with farm.reading() as books:
                if live.is_stored(books, arrival):
                    return None
                camera = cameras.find(books, frame.camera)
                brief = (
                    Brief.of(camera, arrival, live.outlook(books, arrival))
                    if camera and camera.student
                    else None
                )
        if brief and frame.jpeg and not entry.failures:
            seen = self._models.watch(farm, frame, brief.student, brief.outlook.expected(frame.offset_s))
            if seen is not None:
                if brief.is_audit_due:
                    self._await_audit(line, frame, brief.student, seen)
                return seen
        if frame.depth or "segment" in farm.models:
            return self._models.perceive(farm, frame)
        stream, offset_s = self._taught_late.get((line.farm, frame.camera), ("", 0.0))
        if not line.is_live and stream == frame.stream and 0 < frame.offset_s - offset_s < LATE_EVERY_S:
            return None
        raise ForTeacherError

    def _await_audit(self, of: Line, frame: Frame, student: str, seen: Detections) -> None:
        if (of.farm, frame.camera) not in self._audits and len(self._audits) < MOST_AUDITS:
            line = Line(of.farm, "audit", 0, frame.camera, deque([Entry(0, 0, frame, for_teacher=True)]))
            self._audited[line] = (student, seen.sure_boxes)
            self._audits[of.farm, frame.camera] = line

    def _teach(self, farm: Farm, line: Line, entry: Entry) -> Detections:
        frame, audited, began = entry.frame, self._audited.get(line), time.monotonic()
        try:
            found = self._models.perceive(farm, frame)
        finally:
            self._budget.spend(line.farm, began, time.monotonic())
        if line.lane == "backlog" and frame.settings == "live":
            self._taught_late[line.farm, frame.camera] = (frame.stream, frame.offset_s)
        metrics.TEACHER.labels(line.farm).inc(time.monotonic() - began)
        try:
            _learn(farm, frame, found, audited)
        except HerdmarkError as error:  # The frame itself can still be stored.
            log.warning("a lesson was not kept", farm=line.farm, camera=line.camera, reason=str(error))
        return found


def _learn(farm: Farm, frame: Frame, found: Detections, audited: tuple[str, Array] | None) -> None:
    width, height = size_of(jpeg := frame.jpeg or b"")
    labels = labels_of(found, (height, width), frame.width / width)
    with farm.writing() as books:
        camera = cameras.camera_named(books, frame.camera)
        if audited:
            agreement = Agreement.between(audited[1], found.sure_boxes)
            students.audit(camera, audited[0], agreement.f1, agreement.boxes, found.doubtful)
        if not found.doubtful:
            students.keep(books, camera, jpeg, labels)
