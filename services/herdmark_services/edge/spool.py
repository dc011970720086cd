"""Every message waits here, on disk, until Kafka has it.

A message is live if it bears the present `epoch`. When the link breaks or falls behind the epoch ends, and
with that all that waits is backlog.
"""

import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from shutil import disk_usage
from threading import Lock
from typing import NamedTuple

from filelock import FileLock, Timeout
from prometheus_client import Counter

from herdmark.errors import HerdmarkError
from herdmark_services.common.messages import Frame, Gap, Obeyed, unpack

FORMAT = 1
SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA user_version = {FORMAT};
CREATE TABLE IF NOT EXISTS messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    camera TEXT, epoch TEXT, era TEXT, picture TEXT, rank INTEGER, added REAL, body BLOB
);
CREATE INDEX IF NOT EXISTS by_epoch ON messages (epoch);
CREATE INDEX IF NOT EXISTS by_picture ON messages (picture);
CREATE INDEX IF NOT EXISTS by_rank ON messages (rank);
CREATE TABLE IF NOT EXISTS losses (stream TEXT PRIMARY KEY, era TEXT, body BLOB);
CREATE TABLE IF NOT EXISTS corrections (era TEXT PRIMARY KEY, seconds REAL);
CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value TEXT);
"""
THINNED = Counter("herdmark_edge_frames_thinned", "Frames dropped from a full spool", ["camera"])


class Waiting(NamedTuple):
    id: int
    camera: str
    body: bytes


class Spool:
    def __init__(self, path: Path, limit: int) -> None:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._path, self._lock = path, Lock()
        self._owner = FileLock(path.with_suffix(".lock"), thread_local=False)
        try:
            self._owner.acquire(blocking=False)
        except Timeout:
            raise HerdmarkError(f"{path}: another `herdmark edge` is using this spool") from None
        self._database = sqlite3.connect(path, check_same_thread=False)
        with self._transaction() as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise HerdmarkError(f"{path}: written by a newer herdmark; upgrade this one to send it")
            database.executescript(SCHEMA)
            self.size: int = database.execute(
                "SELECT coalesce(sum(length(body)), 0) FROM messages"
            ).fetchone()[0]
        self.limit = min(limit, int(0.8 * (path.stat().st_size + disk_usage(path).free)))
        self.epoch: str | None = None
        self._newest: dict[str, str] = {}  # each camera's last picture, which more may yet refer to

    def close(self) -> None:
        with self._lock:
            self._database.close()
        self._owner.release()

    def is_empty(self) -> bool:
        with self._transaction() as database:
            return not self.size and not database.execute("SELECT 1 FROM losses").fetchone()

    def begin_epoch(self) -> None:
        self.epoch = uuid.uuid4().hex

    def add(
        self,
        message: Frame | Gap | Obeyed,
        epoch: str | None,
        era: str | None = None,
        rank: int | None = None,
        mark: tuple[str, str] | None = None,
    ) -> None:
        """Pictures of the lowest `rank` are thinned first, and those with none never."""
        body, picture = message.pack(), None
        with self._transaction() as database:
            if isinstance(message, Frame):
                number = message.sequence if message.since is None else message.since
                picture = self._newest[message.camera] = f"{message.stream} {number} {message.camera}"
            row = (message.camera, epoch, era, picture, rank, time.monotonic(), body)
            database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)
            if mark:
                database.execute("REPLACE INTO marks VALUES (?, ?)", mark)
            size = self.size + len(body)
            while size > self.limit and (freed := self._thin(database)):
                size -= freed
            database.commit()
            self.size = size

    def mark(self, name: str) -> str | None:
        """How far a camera had got. It is saved with a message, so that the two never disagree."""
        with self._transaction() as database:
            row = database.execute("SELECT value FROM marks WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else None

    def correct(self, era: str, seconds: float) -> None:
        """What was stamped in this era is sent with its time put right."""
        with self._transaction() as database:
            database.execute("REPLACE INTO corrections VALUES (?, ?)", (era, seconds))

    def live(self, room: float) -> list[Waiting]:
        return self._oldest("epoch = ?", room)

    def live_wait_s(self) -> float:
        """How long the oldest live message has waited."""
        with self._transaction() as database:
            oldest = "SELECT added FROM messages WHERE epoch = ? ORDER BY id LIMIT 1"
            row = database.execute(oldest, (self.epoch,)).fetchone()
        return time.monotonic() - row[0] if row else 0.0

    def backlog(self, room: float) -> list[Waiting]:
        return self._oldest("epoch IS NOT ?", room)

    def remove(self, sent: list[Waiting]) -> None:
        with self._transaction() as database:
            deleting = "DELETE FROM messages WHERE id = ? RETURNING length(body)"
            freed = sum(size for message in sent for (size,) in database.execute(deleting, (message.id,)))
            database.commit()
            self.size -= freed

    def report_losses(self) -> None:
        """Turns the counts of what was thinned into messages."""
        with self._transaction() as database:
            losses = database.execute("DELETE FROM losses RETURNING era, body").fetchall()
            rows = [(unpack(body).camera, self.epoch, era, time.monotonic(), body) for era, body in losses]
            database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?, NULL, NULL, ?, ?)", rows)
            database.commit()
            self.size += sum(len(body) for _, body in losses)

    def _oldest(self, condition: str, room: float) -> list[Waiting]:
        """Until `room` bytes are filled. The last may overfill it."""
        found = []
        query = "SELECT id, camera, body, seconds FROM messages LEFT JOIN corrections USING (era)"
        query += f" WHERE {condition} ORDER BY id"
        with self._transaction() as database:
            for number, camera, body, seconds in database.execute(query, (self.epoch or "",)):
                if room <= 0:
                    break
                room -= len(body)
                if seconds and isinstance(message := unpack(body), Frame | Gap):
                    body = message.shifted(timedelta(seconds=seconds)).pack()
                found.append(Waiting(number, camera, body))
        return found

    def _thin(self, database: sqlite3.Connection) -> int:
        """Drops a picture and the messages that refer to it. Returns the bytes freed."""
        ranked = "SELECT picture FROM messages WHERE rank IS NOT NULL AND epoch IS NOT ? ORDER BY rank, id"
        spare = (
            p for (p,) in database.execute(ranked, (self.epoch or "",)) if p not in self._newest.values()
        )
        dropping = "DELETE FROM messages WHERE picture = ? RETURNING era, body"
        dropped = database.execute(dropping, (next(spare, None),)).fetchall()
        for era, body in dropped:
            frame = unpack(body)
            assert isinstance(frame, Frame)
            _count_loss(database, era, frame)
        return sum(len(body) for _, body in dropped)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.DatabaseError as error:
            raise HerdmarkError(f"{self._path}: {error}") from None


def _count_loss(database: sqlite3.Connection, era: str | None, frame: Frame) -> None:
    assert frame.time, "only frames with a clock are thinned"
    stream, end = f"{frame.stream} {frame.camera}", frame.time + timedelta(seconds=frame.duration_s)
    loss = Gap(
        camera=frame.camera, key=uuid.uuid4().hex, cause="thinned", start=frame.time, end=end, frames=1
    )
    row = database.execute("SELECT body FROM losses WHERE stream = ?", (stream,)).fetchone()
    if row and isinstance(before := unpack(row[0]), Gap):
        span = {"start": min(before.start, loss.start), "end": max(before.end, loss.end)}
        loss = loss.model_copy(update={**span, "frames": before.frames + 1})
    database.execute("REPLACE INTO losses VALUES (?, ?, ?)", (stream, era, loss.pack()))
    THINNED.labels(frame.camera).inc()
