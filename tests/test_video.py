from datetime import UTC, datetime
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdmark.errors import HerdmarkError
from herdmark.frames.video import Video


def picture(index):
    """Noise, with a red corner at the top left and a grey one that gives the frame's number."""
    pixels = np.random.default_rng(index).integers(0, 60, (64, 96, 3), np.uint8)
    pixels[:16, :16], pixels[-16:, -16:] = (255, 0, 0), 4 * index
    return pixels


def write(path, times_ms=range(0, 4000, 100), codec="libx264", rotation=0, options=None, metadata=None):
    with av.open(str(path), "w", options=options or {}) as container:
        container.metadata.update(metadata or {})
        stream = container.add_stream(codec, 10, {"crf": "14", "g": "10", "x265-params": "log-level=none"})
        stream.width, stream.height, stream.pix_fmt = 96, 64, "yuv420p"
        if not isinstance(times_ms, range):
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for index, time in enumerate(times_ms):
            frame = av.VideoFrame.from_ndarray(picture(index), format="rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def cut(path, share=0.6):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    return path


@pytest.mark.parametrize(
    ("name", "codec"),
    [(f"Stall é 1.{kind}", "libx264") for kind in ("MP4", "mkv", "avi", "MOV", "ts")]
    + [(f"pen:1.{kind}", "libx265") for kind in ("mp4", "mkv", "mov", "ts")],
)
def test_every_container_gives_the_same_frames(tmp_path, name, codec):
    video = Video(write(tmp_path / name, codec=codec))
    frames = list(video.frames(1))
    assert [(f.moment.sequence, f.moment.offset_s) for f in frames] == [(0, 0), (10, 1), (20, 2), (30, 3)]
    assert [f.picture[-4, -4].mean() for f in frames] == pytest.approx([0, 40, 80, 120], abs=3)
    assert [f.moment.duration_s for f in frames] == pytest.approx([1] * 4)
    assert video.damage is None


@pytest.mark.parametrize(("rotation", "corner"), [(90, (-4, 4)), (180, (-4, -4)), (-90, (4, -4))])
def test_a_rotation_tag_is_obeyed(tmp_path, rotation, corner):
    video = Video(write(tmp_path / "phone.mov", rotation=rotation))
    upright = next(video.frames(1)).picture
    assert upright.shape[:2] == video.shape == ((64, 96) if rotation == 180 else (96, 64))
    assert upright[corner][0] > 200


def test_a_variable_rate_is_sampled_by_time_and_a_gap_is_unseen(tmp_path):
    video = Video(write(tmp_path / "motion.mkv", [0, 100, 200, 1300, 1400, 60000, 60100]))
    moments = [frame.moment for frame in video.frames(1)]
    assert [(moment.sequence, moment.offset_s) for moment in moments] == [(0, 0), (3, 1.3), (5, 60)]
    assert sum(moment.duration_s for moment in moments) < 2


@settings(max_examples=20)
@given(st.lists(st.integers(20, 1500), min_size=1, max_size=25), st.floats(0.2, 60))
def test_the_rate_of_sampling_never_changes_the_time_seen(tmp_path_factory, waits, fps):
    video = Video(write(tmp_path_factory.mktemp("video") / "v.mkv", np.cumsum([0, *waits]).tolist()))
    sampled, every = (sum(frame.moment.duration_s for frame in video.frames(rate)) for rate in (fps, 1000))
    assert sampled == pytest.approx(every, abs=0.02)


@pytest.mark.parametrize("name", ["recorder.mpg", "recorder.h264"])
def test_frames_with_no_timestamp_keep_the_pace(tmp_path, name):
    moments = [frame.moment for frame in Video(write(tmp_path / name)).frames(1)]
    assert [moment.offset_s for moment in moments] == pytest.approx([0, 1, 2, 3], abs=0.25)


def test_recordings_joined_end_to_end_run_on(tmp_path):
    path = write(tmp_path / "joined.ts")
    path.write_bytes(path.read_bytes() * 2)
    assert [frame.moment.offset_s for frame in Video(path).frames(1)] == list(range(8))


def test_the_recording_time_is_read_unless_the_clock_was_never_set(tmp_path):
    for stamp, expected in (
        ("2026-03-01T14:30:00Z", datetime(2026, 3, 1, 14, 30, tzinfo=UTC)),
        ("1970-01-02", None),
    ):
        assert Video(write(tmp_path / "v.mp4", metadata={"creation_time": stamp})).started_at == expected


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.avi", "cut.ts"])
def test_the_readable_part_of_a_cut_video_is_kept_and_the_cut_is_told(tmp_path, name):
    video = Video(cut(write(tmp_path / name, options={"movflags": "faststart"})))
    assert 2 <= len(list(video.frames(1))) < 4
    assert video.damage


def test_reading_goes_on_after_damage_in_the_middle(tmp_path):
    path = write(tmp_path / "hole.mp4")
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 3 + 6000] = bytes(6000)
    path.write_bytes(data)
    video = Video(path)
    assert list(video.frames(1))[-1].moment.offset_s == 3
    assert video.damage


def test_what_is_not_a_video_is_refused_by_name(tmp_path):
    write(tmp_path / "real.ts")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.mp4").write_text("the cows are out\n" * 100)
    (tmp_path / "playlist.mp4").write_text("ffconcat version 1.0\nfile real.ts\n")
    cut(write(tmp_path / "no index.mp4"))
    causes = {"empty": "is empty", "notes": "not a video", "playlist": "not a video", "no index": "cut short"}
    for name, cause in (causes | {"missing": "no such file"}).items():
        with pytest.raises(HerdmarkError, match=f"{name}.mp4: .*{cause}"):
            Video(tmp_path / f"{name}.mp4")
