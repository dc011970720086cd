"""One pen of simulated pigs, and their passes under one camera."""

from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pytest

from herdmark.errors import HerdmarkError
from herdmark.frames.realsense import library
from herdmark.sim.alley import LENS, Alley
from herdmark.sim.pig import Pig
from recording import record

ALLEY = Alley(2.0, np.array([0.04, -0.03, 0.02]), 0.55, None)
TYPICAL = Pig.typical(np.random.default_rng(2028), 1)
MORNING = datetime(2026, 3, 1, 8, tzinfo=UTC)
CAMERA = f'units = "mm"\nintrinsics = [{LENS.fx}, {LENS.fy}, {LENS.cx}, {LENS.cy}]\n'
FPS, FRAMES = 5, 14


@cache
def pig(name):
    return TYPICAL.pen_mate(np.random.default_rng(list(name.encode())))


def glimpse(name, seed=0):
    return ALLEY.glimpse(pig(name).skin, seed, np.random.default_rng([seed, *name.encode()]))


def walk(skin, frames, rng):
    """From out of view to out of view."""
    pass_seed = int(rng.integers(2**31))
    for travelled in np.linspace(-2.3, 2.3, frames):
        yield ALLEY.frame([ALLEY.placed(skin, pass_seed, travelled, rng)], rng)


def walks(names, seed=0):
    rng = np.random.default_rng([seed, 1])
    return [depth for name in names for depth in walk(pig(name).skin, FRAMES, rng)]


def recorded(path, depths, hours=0, **options):
    try:
        library()
    except HerdmarkError as error:
        pytest.skip(str(error))
    path.parent.mkdir(parents=True, exist_ok=True)
    return record(path, depths, FPS, MORNING + timedelta(hours=hours), **options)


def write_backs(folder, names, seeds):
    for name in names:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for seed in seeds:
            (folder / name / f"{seed}.png").write_bytes(glimpse(name, seed).png())
    (folder / "camera.toml").write_text(CAMERA)
    return folder
