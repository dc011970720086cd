"""Whether a box could send its cameras. It sends nothing, so it may run beside the box's own process."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from herdmark.errors import HerdmarkError
from herdmark.frames.files import RECORDINGS, VIDEOS, expanded
from herdmark.frames.pen_mask import PenMask
from herdmark.frames.realsense import Recording, watched
from herdmark.frames.video import Video
from herdmark_services.common.broker import topic
from herdmark_services.common.edge_file import Camera, EdgeFile
from herdmark_services.common.findings import Finding, checked, require_room
from herdmark_services.edge.live_camera import frames_of

LEAST_SPOOL_MB = 200


def check_box(file: Path, home: Path) -> Iterator[Finding]:
    edge = EdgeFile.read(file)
    yield checked("the file's secrecy", partial(_require_private, file), f"chmod 600 {file}")
    room = partial(require_room, edge.spool or home, min(edge.spool_mb, LEAST_SPOOL_MB))
    yield checked("the spool", room, "Free some of that disk, or set `spool` to a folder on another.")
    mend = (
        "Check the link and this box's date. If both are right, ask the operator for `herdmark farm renew`."
    )
    yield checked("the platform", partial(_require_topics, edge), mend)
    if not edge.cameras:
        yield Finding("cameras", False, "the file names none", "Add a [[cameras]] block for each.")
    for camera in edge.cameras:
        mend = "Check its source, user, password and mask. A USB camera is busy while the box runs."
        yield checked(f"camera {camera.name}", partial(_require_frame, camera), mend)


def _require_private(file: Path) -> None:
    if file.stat().st_mode & 0o007:
        raise HerdmarkError("every user of this box can read its passwords")


def _require_topics(edge: EdgeFile) -> None:
    with edge.kafka.reached(), closing(edge.kafka.producer()) as producer:
        producer.partitions_for(topic("frames", edge.farm))


def _require_frame(camera: Camera) -> None:
    if camera.kind == "file":
        paths = expanded([Path(camera.source)], VIDEOS | RECORDINGS)
        shapes = [(Recording if p.suffix.lower() in RECORDINGS else Video)(p).shape for p in paths]
    elif camera.kind == "realsense":
        shapes = [next(watched(camera.source.partition(":")[2])).metres.shape]
    elif frame := next(frames_of(camera), None):
        shapes = [(frame.height, frame.width)]
    else:
        raise HerdmarkError("it sends no picture")
    if mask := camera.mask and PenMask(camera.mask):
        for height, width in shapes:
            mask.require_fit(camera.name, (height, width))
