"""Depth frames, recorded as a RealSense would record them."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from herdmark.frames.depth import Depth
from herdmark.frames.realsense import library


def record(path: Path, depths: Sequence[Depth], fps: int, start: datetime, unit: float = 0.001) -> Path:
    """Through the SDK's software device, which writes only .db3."""
    rs, (rows, columns), lens = library(), depths[0].metres.shape, depths[0].lens
    intrinsics, stream, device = rs.intrinsics(), rs.video_stream(), rs.software_device()
    intrinsics.width, intrinsics.height, stream.width, stream.height = columns, rows, columns, rows
    intrinsics.fx, intrinsics.fy, intrinsics.ppx, intrinsics.ppy = lens.fx, lens.fy, lens.cx, lens.cy
    stream.type, stream.fmt, stream.bpp = rs.stream.depth, rs.format.z16, 2
    stream.fps, stream.intrinsics = fps, intrinsics
    sensor = device.add_sensor("Depth")
    profile = sensor.add_video_stream(stream)
    sensor.add_read_only_option(rs.option.depth_units, unit)
    recorder, written = rs.recorder(str(path), device), rs.frame_queue(1)
    sensor.open(profile)
    sensor.start(written)
    for number, depth in enumerate(depths):
        frame = rs.software_video_frame()
        frame.pixels = np.rint(depth.metres / unit).astype(np.uint16)
        frame.bpp, frame.stride, frame.depth_units = 2, 2 * columns, unit
        frame.timestamp, frame.domain = (
            1000 * (start.timestamp() + number / fps),
            rs.timestamp_domain.system_time,
        )
        frame.frame_number, frame.profile = number, profile.as_video_stream_profile()
        sensor.on_video_frame(frame)
        written.wait_for_frame()
    sensor.stop()
    sensor.close()
    del recorder  # That closes the file.
    return path
