"""Capture time, on a box whose own clock may be wrong or jump.

The box's clock is read once. After that time runs on the monotonic clock, and is set by Kafka's receipts.
"""

import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

TOLERANCE_S = 2.0
BOOT = Path("/proc/sys/kernel/random/boot_id")


@dataclass(frozen=True)
class Era:
    """A stretch in which the clock was not set. A stream never spans two."""

    origin: float  # the time at which the monotonic clock stood at zero
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def time_at(self, tick: float) -> datetime:
        return datetime.fromtimestamp(self.origin + tick, UTC)

    def tick_at(self, time: datetime) -> float:
        return time.timestamp() - self.origin


class Clock:
    def __init__(self) -> None:
        origin = time.time() - time.monotonic()
        # Runs since one boot, under one setting of the clock, are equally wrong and are put right together.
        self.era = Era(origin, f"{origin:.0f} {BOOT.read_text() if BOOT.exists() else ''}")
        self.checked = False

    def check(self, true_time: float, earliest_tick: float, latest_tick: float) -> float:
        """Kafka's clock showed `true_time` somewhere between two ticks. Returns by how much ours was set."""
        self.checked, tick = True, true_time - self.era.origin
        error = tick - min(max(tick, earliest_tick), latest_tick)
        if abs(error) <= TOLERANCE_S:
            return 0.0
        self.era = Era(self.era.origin + error)
        return error
