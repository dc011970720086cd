"""A real RTSP server, and cameras that publish a simulated pen to it."""

import json
import subprocess
from contextlib import ExitStack, closing
from itertools import count
from threading import Event, Thread

import av
import pytest

from herdmark_services.common.edge_file import Camera
from herdmark_services.local.programs import conda_programs
from herdmark_services.local.stack import is_free
from servers import PROGRAMS, fetching, until
from streaming import PEN, to_and_fro

PASSWORD, FPS = "s3cret@#&^!word", 4


class Publisher:
    def __init__(self, port, name):
        self.address, self.name, self.frozen = f"rtsp://127.0.0.1:{port}/{name}", name, False
        self._stopping, self._playing = Event(), Event()

    def camera(self, **fields):
        return Camera(
            **{"name": self.name, "source": self.address, "user": "admin", "password": PASSWORD} | fields
        )

    def start(self):
        self._stopping, self._playing = Event(), Event()
        self._thread = Thread(target=self._publish, daemon=True)
        self._thread.start()
        assert self._playing.wait(60)
        return self

    def close(self):
        self._stopping.set()
        self._thread.join()

    def _publish(self):
        with av.open(self.address, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as container:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": str(FPS), "qp": "20"}
            stream = container.add_stream(
                "libx264", FPS, options, width=PEN.width, height=PEN.width * 9 // 16
            )
            for number in count():
                if self._stopping.wait(1 / FPS):
                    return
                frame = av.VideoFrame.from_ndarray(to_and_fro(0 if self.frozen else number), format="rgb24")
                frame.pts = number
                container.mux(stream.encode(frame))
                self._playing.set()


@pytest.fixture
def publish(tmp_path):
    with fetching():
        programs = conda_programs(PROGRAMS, ("mediamtx 1.17.*",))
    port = next(filter(is_free, range(19000, 20000)))
    users = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": "admin", "pass": PASSWORD, "permissions": [{"action": "read"}]},
    ]
    config = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
    config |= {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"], "authInternalUsers": users}
    (tmp_path / "mediamtx.yml").write_text(json.dumps(config | {"paths": {"all_others": {}}}))
    with ExitStack() as running:
        server = running.enter_context(subprocess.Popen([programs / "bin/mediamtx"], cwd=tmp_path))
        running.callback(server.terminate)
        until(lambda: not is_free(port))
        yield lambda name: running.enter_context(closing(Publisher(port, name).start()))
