"""Which student watches a camera, how the teacher rates it, and the frames from which the next one learns."""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, Literal

from sqlalchemy import func, select

from herdmark.herd.farm import Books
from herdmark.stores.objects import key_of
from herdmark.stores.tables import Camera, TaughtFrame, now

AUDIT_EVERY, AUDIT_IN_DOUBT = 1200, 60  # frames
DOUBTED, TAKEN_BACK = 0.85, 0.7  # agreement
AUDITS_MEMORY = 30  # boxes. One frame says little, since the teacher errs too.
KEPT_FRAMES, ENOUGH_FRAMES = 120, 48
FIRST_WAIT, LONGEST_WAIT = timedelta(minutes=10), timedelta(days=1)

Watcher = Literal["student", "learning", "own model"]


def watcher(books: Books, camera: Camera) -> Watcher:
    if camera.student and not camera.unfamiliar:
        return "student"
    return "own model" if "segment" in books.row.models or camera.modality == "dorsal" else "learning"


def is_audit_due(camera: Camera) -> bool:
    return camera.unaudited >= (AUDIT_EVERY if (camera.agreement or 0) >= DOUBTED else AUDIT_IN_DOUBT)


def audit(camera: Camera, student: str, agreement: float, boxes: int, doubtful: bool) -> None:
    """Of one frame, in which the two found so many `boxes`. One that the teacher doubts shows nothing."""
    if camera.student != student or camera.agreement is None:
        return
    if not doubtful:
        camera.agreement += boxes / (boxes + AUDITS_MEMORY) * (agreement - camera.agreement)
    camera.unaudited = 0
    if camera.agreement < TAKEN_BACK:
        camera.student = None


def appoint(camera: Camera, student: str, agreement: float) -> None:
    camera.student, camera.agreement = student, agreement
    camera.unaudited, camera.attempts, camera.unfamiliar = 0, 0, False


def keep(books: Books, camera: Camera, jpeg: bytes, labels: dict[str, Any]) -> None:
    """Past the limit, the frame that came soonest after another goes, so that they span days and nights."""
    farm = books.farm
    if books.session.scalar(
        select(TaughtFrame.id).filter_by(farm_id=farm.id, picture=key_of("taught", jpeg))
    ):
        return
    picture = farm.objects.put("taught", jpeg)
    books.add(TaughtFrame(farm_id=farm.id, camera_id=camera.id, picture=picture, labels=labels))
    if len(frames := taught(books, camera)) > KEPT_FRAMES:
        new = sum(not frame.learned for frame in frames)
        spare = [(a, b) for a, b in pairwise(frames) if b.learned or new > ENOUGH_FRAMES]
        _forget(books, min(spare, key=lambda pair: pair[1].stored_at - pair[0].stored_at)[1])


def taught(books: Books, camera: Camera) -> list[TaughtFrame]:
    own = select(TaughtFrame).filter_by(camera_id=camera.id).order_by(TaughtFrame.id)
    return list(books.session.scalars(own))


def prune(books: Books, stored_before: datetime) -> None:
    old = select(TaughtFrame).where(
        TaughtFrame.farm_id == books.farm.id, TaughtFrame.stored_at < stored_before
    )
    for frame in books.session.scalars(old.limit(KEPT_FRAMES)).all():
        _forget(books, frame)


def due(books: Books) -> list[Camera]:
    """Cameras with enough new frames to learn from. After each attempt that fails, the wait is doubled."""
    new = select(func.count()).where(TaughtFrame.camera_id == Camera.id, ~TaughtFrame.learned)
    ready = select(Camera).where(Camera.farm_id == books.farm.id, new.scalar_subquery() >= ENOUGH_FRAMES)
    return [camera for camera in books.session.scalars(ready.order_by(Camera.id)) if _has_waited(camera)]


def _has_waited(camera: Camera) -> bool:
    is_good = camera.student and not camera.unfamiliar and (camera.agreement or 0) >= DOUBTED
    wait = 7 * LONGEST_WAIT if is_good else min(FIRST_WAIT * 2 ** min(camera.attempts, 10), LONGEST_WAIT)
    return camera.distilled_at is None or now() > camera.distilled_at + wait


def _forget(books: Books, frame: TaughtFrame) -> None:
    books.session.delete(frame)
    books.after_commit.add(lambda farm: farm.objects.delete(frame.picture))
