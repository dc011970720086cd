from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdmark.bench.backs.comparison import KINECT
from herdmark.dorsal.back import Back
from herdmark.dorsal.extraction import LYING, PARTLY_SEEN, backs_in
from herdmark.frames.depth import Depth, Intrinsics
from herdmark.frames.depth_camera import DepthCamera
from herdmark.frames.depth_files import DepthStill
from herdmark.frames.realsense import Recording
from herdmark.sim.alley import LENS, SHAPE
from herdmark.sim.noise import flat_noise
from herdmark.stores.codecs import pack_cutout, unpack_cutout
from herdmark.vision.view import angle_between
from pigs import ALLEY, glimpse, pig

OPEN = replace(ALLEY, half_width=1.5)


def standing(name="a", at=(0, 0), degrees=0):
    points = pig(name).skin.points - np.float32([pig(name).size[0] / 2, 0, 0])
    flat = (points[:, 0] + 1j * points[:, 1]) * np.exp(1j * np.radians(degrees)) + complex(*at)
    return np.column_stack([flat.real, flat.imag, points[:, 2]])


def found(*animals, alley=OPEN):
    return backs_in(alley.frame(animals, np.random.default_rng(0)))


def read(path, camera):
    return backs_in(next(DepthStill(path, camera).frames(1)).depth)


@pytest.mark.parametrize("degrees", [0, 50, 180, 320])
@pytest.mark.parametrize("tilt", [0, 0.2])
def test_size_and_heading_are_true_however_she_and_the_camera_are_turned(degrees, tilt):
    [animal] = found(standing(degrees=degrees), alley=replace(OPEN, tilt=np.array([0.0, tilt, 0]))).animals
    # Her width is taken where the flanks grow too steep to see.
    assert animal.size == pytest.approx(pig("a").size * (1.04, 0.92, 1), rel=0.08)
    assert angle_between(animal.orientation, degrees) < 8
    assert len(animal.whole.ridge) > len(animal.back.ridge) + 10


@pytest.mark.parametrize("other", [(0.05, 1.0), (0, 0.95)])
def test_pigs_that_touch_are_told_apart(other):
    width = pig("a").size[1]
    pair = found(standing(), standing("b", (other[0], other[1] * width))).animals
    assert [animal.size.width for animal in pair] == pytest.approx([0.92 * width] * 2, rel=0.12)


def test_a_rail_over_her_is_seen_past():
    [clear], [barred] = (found(standing(), alley=replace(ALLEY, crossbar=at)).animals for at in (None, 0.05))
    assert barred.size == pytest.approx(clear.size, rel=0.04)


@pytest.mark.parametrize("place", [((1.25, 0), 0), ((-1.25, 0), 0), ((0, 0.73), 0)])
def test_a_pig_partly_out_of_view_is_refused(place):
    finding = found(standing("a", *place), alley=replace(OPEN, tilt=np.zeros(3)))
    assert (finding.animals, finding.refusals) == ([], [PARTLY_SEEN])


def test_a_pig_who_lies_is_refused():
    assert found((standing() - (0, 0, 0.28)).clip((-9, -9, 0))).refusals == [LYING]


def test_an_empty_alley_and_a_crate_are_no_animals():
    crate = np.mgrid[-0.5:0.5:0.003, -0.16:0.16:0.003, 0.6:0.7].reshape(3, -1).T
    for finding in (found(alley=ALLEY), found(crate)):
        assert (finding.animals, finding.refusals) == ([], [])


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from([3, 20, 60]), st.floats(0, 0.6), st.integers(1, SHAPE[0]))
def test_no_landscape_breaks_the_extraction(seed, blob, roughness, rows):
    hills = flat_noise(np.random.default_rng(seed), SHAPE, blob).clip(0)
    for animal in backs_in(Depth((2 - roughness * hills).clip(0)[:rows], LENS)).animals:
        assert np.isfinite(animal.back.heights).all()


def test_a_stored_back_keeps_a_tenth_of_a_millimetre():
    [animal] = backs_in(glimpse("a")).animals
    again = Back.of(unpack_cutout(pack_cutout(animal.back.cutout)))
    assert np.abs(again.heights - animal.back.heights).max() < 0.0001


def test_real_backs_are_found_head_first(real_data):
    pigs = [read(path, KINECT).animals for path in (real_data / "depth_backs/pig").glob("*.png")]
    assert [len(animals) for animals in pigs] == [1] * 60
    assert max(angle_between(animal.orientation, 0) for [animal] in pigs) < 20
    turned = DepthCamera(units="mm", intrinsics=[364.032, 364.032, 209.32, 252.109])
    cows = [read(path, turned) for path in (real_data / "depth_backs/dairy").glob("*.png")]
    assert sum(len(cow.animals) for cow in cows) >= 5
    assert all(cow.animals or cow.refusals == [PARTLY_SEEN] for cow in cows)


def test_a_real_cow_measures_alike_in_every_frame(real_data):
    camera = DepthCamera(intrinsics=Intrinsics(fx=425, fy=425, cx=424, cy=240))  # usual for a D435
    in_mm = camera.model_copy(update={"units": "mm"})
    sizes = {
        path.stem: read(path, in_mm).animals[0].size for path in (real_data / "depth_chute").glob("*.png")
    }
    assert np.abs(np.array([*sizes.values()]) / np.median([*sizes.values()], 0) - 1).max() < 0.05
    assert read(real_data / "depth_chute/1242.csv", camera).animals[0].size == pytest.approx(
        sizes["1242"], 0.01
    )


def test_a_real_recording_shows_no_animal(real_data):
    frames = list(Recording(real_data / "realsense/d435.bag").frames(1000))
    assert frames[0].depth.lens.fx == pytest.approx(390.43, abs=0.01)
    assert [backs_in(frame.depth).animals for frame in frames] == [[], []]
