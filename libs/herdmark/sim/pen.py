"""Cows that walk about a pen, turn, pass each other, lie down and get up."""

from dataclasses import dataclass, replace

import numpy as np

from herdmark.arrays import Array
from herdmark.sim.barn import HALF_DEPTH, HALF_WIDTH
from herdmark.sim.cow import Cow, Stance
from herdmark.sim.render import Placed

ROOM = np.array([HALF_WIDTH, HALF_DEPTH]) - 1.5  # where a cow's middle can be
STEP_S = 0.1
SPEED = 0.7  # metres a second
TURN_RATE = 0.55  # radians a second
LYING_DOWN_S = 3.0


@dataclass
class _Walker:
    cow: Cow
    position: Array
    heading: float
    stance: Stance
    goal: Array
    activity: str = "stand"
    remaining_s: float = 0.0
    neck_goal: float = 0.0

    @property
    def forward(self) -> Array:
        return np.array([np.cos(self.heading), np.sin(self.heading)])


class Pen:
    def __init__(self, cows: list[Cow], rng: np.random.Generator) -> None:
        self._rng = rng
        self._walkers = [
            _Walker(cow, self._somewhere(), rng.uniform(0, 2 * np.pi), Stance(), self._somewhere())
            for cow in cows
        ]
        self._clock = -15.0  # They have settled in by the time that the camera starts.

    def at(self, seconds: float) -> list[Placed]:
        """Where they all are. Time only runs forward."""
        while self._clock < seconds:
            self._clock += STEP_S
            for walker in self._walkers:
                self._advance(walker)
            self._keep_apart()
        return [Placed(w.cow, w.stance, w.position[0], w.position[1], w.heading) for w in self._walkers]

    def _somewhere(self) -> Array:
        return np.asarray(self._rng.uniform(-ROOM, ROOM))

    def _choose(self, walker: _Walker) -> None:
        rng = self._rng
        walked = walker.activity == "walk"
        walker.activity = rng.choice(["walk", "stand", "lie"], p=[0.35, 0.4, 0.25]) if walked else "walk"
        walker.remaining_s = {"walk": 14, "stand": 5, "lie": 14}[walker.activity] * rng.uniform(0.7, 1.3)
        walker.goal = max(
            (self._somewhere() for _ in range(3)), key=lambda g: np.hypot(*(g - walker.position))
        )
        walker.neck_goal = rng.uniform(-0.4, 0) if walker.activity == "lie" else rng.uniform(-0.15, 0.7)
        if walker.stance.down == 0:
            walker.stance = replace(walker.stance, side=rng.choice([-1, 1]))

    def _advance(self, walker: _Walker) -> None:
        walker.remaining_s -= STEP_S
        dx, dy = walker.goal - walker.position
        if walker.remaining_s <= 0 or (walker.activity == "walk" and np.hypot(dx, dy) < 0.7):
            self._choose(walker)
            return
        stance = walker.stance
        walking = walker.activity == "walk" and stance.down == 0
        off_course = (np.arctan2(dy, dx) - walker.heading + np.pi) % (2 * np.pi) - np.pi
        turn = np.clip(off_course, -TURN_RATE, TURN_RATE) * walking
        walker.heading += turn * STEP_S
        walker.position += walker.forward * SPEED * STEP_S * walking * max(0.25, np.cos(off_course))
        sinking = STEP_S / LYING_DOWN_S * (1 if walker.activity == "lie" else -1)
        walker.stance = replace(
            stance,
            down=float(np.clip(stance.down + sinking, 0, 1)),
            gait=stance.gait + 4 * STEP_S * walking,
            stride=stance.stride + 0.2 * (0.25 * walking - stance.stride),
            neck_drop=stance.neck_drop + 0.08 * (walker.neck_goal - stance.neck_drop),
            neck_turn=stance.neck_turn + 0.1 * (turn - stance.neck_turn),
            tail_swing=0.15 * np.sin(1.3 * self._clock + walker.goal[0]),
        )

    def _keep_apart(self) -> None:
        """Each cow is three discs along her spine, and steps aside from whoever overlaps them."""
        discs = np.array([w.position + np.outer([-0.5, 0.35, 1.2], w.forward) for w in self._walkers])
        for index, walker in enumerate(self._walkers):
            if walker.stance.down == 0:
                away = (discs[index][:, None] - np.delete(discs, index, 0).reshape(-1, 2)).reshape(-1, 2)
                distance = np.hypot(*away.T)[:, None] + 1e-6
                push = 0.4 * (away / distance * np.clip(1.15 - distance, 0, None)).sum(0)
                walker.position = np.clip(walker.position + push.clip(-0.1, 0.1), -ROOM, ROOM)
