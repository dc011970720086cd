"""The box: a thread for each camera, so that none can stall another, and one for the link."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from threading import Thread

from prometheus_client import Gauge

from herdmark_services.common.edge_file import Camera, EdgeFile
from herdmark_services.common.service import Service
from herdmark_services.edge.budget import Budget
from herdmark_services.edge.clock import Clock
from herdmark_services.edge.feed import Feed
from herdmark_services.edge.live_camera import LiveCamera
from herdmark_services.edge.live_depth import LiveDepth
from herdmark_services.edge.orders import Orders
from herdmark_services.edge.recordings import Recordings
from herdmark_services.edge.spool import Spool
from herdmark_services.edge.uplink import Uplink

READERS: dict[str, type[Recordings | LiveCamera | LiveDepth]] = {
    "file": Recordings,
    "rtsp": LiveCamera,
    "usb": LiveCamera,
    "realsense": LiveDepth,
}
SPOOL = Gauge("herdmark_edge_spool_bytes", "Waiting to be sent")


def run_edge(edge: EdgeFile, home: Path, service: Service) -> None:
    """Until it is stopped, or until all is sent if every camera is a file."""
    path = (edge.spool or home / "spool") / f"{edge.farm}.db"
    with closing(Spool(path, round(edge.spool_mb * 1e6))) as spool:
        SPOOL.set_function(lambda: spool.size)
        clock, budget = Clock(), Budget(edge.uplink_mbit, sum(map(_is_live, edge.cameras)))
        feeds = [Feed(camera, spool, budget if _is_live(camera) else None) for camera in edge.cameras]
        cameras = [READERS[feed.camera.kind](feed, spool, clock, service) for feed in feeds]
        uplink, failures = Uplink(edge, spool, clock, budget, service), list[Exception]()

        def started(work: Callable[[], None]) -> Thread:
            def guarded() -> None:
                try:
                    work()
                except Exception as error:  # A box with a dead thread would look well and send nothing.
                    failures.append(error)
                    service.stopping.set()

            thread = Thread(target=guarded, daemon=True)
            thread.start()
            return thread

        link = started(uplink.run)
        started((orders := Orders(edge, feeds, spool, service)).follow)
        uplink.tried.wait(3)  # so that the first frames are live, and stamped by a clock that was checked
        if spool.epoch:  # The link is up, so the console's masks can be had before the first picture.
            orders.all_read.wait(30)
        watchers = [started(camera.watch) for camera in cameras]
        while not service.stopping.wait(0.2) and (
            any(map(Thread.is_alive, watchers)) or not spool.is_empty()
        ):
            service.beat()
        service.stopping.set()
        for thread in (link, *watchers):
            thread.join()
    if all(camera.kind == "file" for camera in edge.cameras):
        failures += [fault for camera in cameras if isinstance(camera, Recordings) for fault in camera.faults]
    for failure in failures:
        raise failure


def _is_live(camera: Camera) -> bool:
    return camera.kind != "file" or camera.replay
