"""Students, audits and the teacher's budget on the platform."""

from collections import Counter
from dataclasses import replace

import pytest

from herdmark.herd import cameras, students
from herdmark.labels.taught import labels_of
from herdmark.stores.codecs import pack_jpeg
from herdmark.weights import default_weights
from herdmark.weights.networks import served
from herdmark_services.common.settings import Port
from scripted import herd, stored
from servers import until
from streaming import PEN, frame, frames_of, gaps_of, metric, pictures, send
from taught import appoint, camera_of, student_of


def kept(farm):
    with farm.reading() as books:
        return students.taught(books, cameras.find(books, "pen"))


def test_a_student_watches_and_the_teacher_audits_it_beside_the_line(stack, new_farm):
    farm, edge = new_farm(stand_in=False)
    appoint(farm, student_of(pictures()), "pen", unaudited=students.AUDIT_EVERY - 3)
    send(edge, (frame(number, width=2 * PEN.width) for number in range(20)))
    until(lambda: len(frames_of(farm)) == 20 and kept(farm))
    assert (len(herd(farm)), len(stored(farm)) > 50) == (3, True)
    assert max(sighting.box[2] for sighting in stored(farm)) > PEN.width
    camera = camera_of(farm, "pen")
    assert (bool(camera.student), camera.unaudited < 20, camera.agreement != 0.9) == (True, True, True)
    assert metric(stack.settings.port(Port.INGEST), "herdmark_stage_seconds_count", stage="student") >= 20


def test_a_learning_camera_is_sampled_down_and_its_time_is_kept(stack, new_farm):
    farm, edge = new_farm(stand_in=False)
    send(edge, map(frame, range(3)), "frames")
    until(lambda: len(frames_of(farm)) == 3)
    send(edge, map(frame, range(3, 30)), "frames")
    until(lambda: len(frames_of(farm)) == 30)
    pictured = Counter(row.kind for row in frames_of(farm))["picture"]
    assert 2 <= pictured == len(kept(farm)) <= 5
    assert frames_of(farm)[-1].kind == "picture"
    assert sum(row.duration_s for row in frames_of(farm)) + sum(
        gap.frames for gap in gaps_of(farm)
    ) == pytest.approx(30)
    until(lambda: metric(stack.settings.port(Port.JOBS), "herdmark_camera_learning", farm=edge.farm))


def test_a_camera_with_enough_frames_from_the_teacher_gets_a_student_unasked(stack, new_farm):
    (farm, _), stand_in = new_farm(), served(default_weights("student"))
    with farm.writing() as books:
        camera = cameras.camera_named(books, "pen")
        for rendering in replace(PEN, seconds=students.ENOUGH_FRAMES // 2, fps=2).renderings():
            [found] = stand_in.find_in_each([picture := rendering.picture])
            students.keep(books, camera, pack_jpeg(picture), labels_of(found, picture.shape))
    until(lambda: camera_of(farm, "pen").student, 300)
    assert all(each.learned for each in kept(farm))
