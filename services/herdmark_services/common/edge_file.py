"""The TOML file that an edge box runs from."""

import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from herdmark.errors import HerdmarkError
from herdmark.names import SLUG, Name
from herdmark_services.common.broker import Broker
from herdmark_services.common.messages import Time
from herdmark_services.common.settings import Secret

MAX_CAMERAS = 64
MAX_BYTES = 1_000_000
ADVICE = """
# Add a block like this for each camera, then run: herdmark edge THIS-FILE
#
# [[cameras]]
# name = "pen 1"
# source = "rtsp://192.0.2.10/stream1"   # or /dev/video0, realsense, a file or a folder of them
# user = "admin"
# password = 'the password of the camera'
# fps = 1
# mask = "pen-1.png"                     # white over the pen; the rest never leaves the farm
"""


def _beside_the_file(path: Path | str, info: ValidationInfo) -> Path:
    return Path(info.context or ".") / Path(path).expanduser()


LocalPath = Annotated[Path, AfterValidator(_beside_the_file)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if len(lowered := {key.lower(): value for key, value in given.items()}) < len(given):
            raise ValueError("a key is given twice, in different letter case")
        return lowered


class Camera(_Section):
    name: Name
    source: Secret = Field(min_length=1)
    user: str = ""
    password: Secret = ""
    fps: float | None = Field(None, ge=0.001, le=30)
    mask: LocalPath | None = None
    frozen_after_s: float = Field(60, ge=1)
    replay: bool = False  # Play a file at its own pace, as if it were a camera.
    start: Time | None = None  # when a file was filmed

    @model_validator(mode="after")
    def _known_source(self, info: ValidationInfo) -> Self:
        self.source = self.source.strip()
        if self.kind != "file":
            if self.replay or self.start:
                raise ValueError("replay and start are for files")
        elif re.search(r"://|:.*@", self.source):
            raise ValueError("source must be an rtsp:// address, a USB camera, realsense or a file")
        else:
            self.source = str(_beside_the_file(self.source, info))
        return self

    @property
    def kind(self) -> Literal["rtsp", "usb", "realsense", "file"]:
        if re.fullmatch(r"realsense(:\w*)?", self.source, re.IGNORECASE):
            return "realsense"
        if re.match(r"rtsps?://", self.source, re.IGNORECASE):
            return "rtsp"
        return "usb" if self.source.startswith(("/dev/", "usb:")) else "file"

    @property
    def address(self) -> str:
        """Of an RTSP camera, password and all."""
        scheme, _, rest = self.source.partition("://")
        if self.user:
            rest = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}@{rest}"
        return f"{scheme.lower()}://{rest}"


class EdgeFile(_Section):
    format: Literal[1] = 1
    farm: str = Field(pattern=f"^{SLUG}$")
    uplink_mbit: float = Field(2.0, ge=0.05, le=10_000)
    spool_mb: float = Field(4000, ge=0.1)
    spool: LocalPath | None = None  # its folder
    metrics_port: int | None = Field(None, ge=1, le=65535)
    kafka: Broker
    cameras: list[Camera] = Field([], max_length=MAX_CAMERAS)

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        for name, uses in Counter(camera.name for camera in self.cameras).items():
            if uses > 1:
                raise ValueError(f"two cameras are named {name}")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        """No message quotes a value, because any might be a password."""
        if path.stat().st_size > MAX_BYTES:
            raise HerdmarkError(f"{path}: too large to be an edge file")
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            return cls.model_validate(table, context=path.absolute().parent)
        except ValidationError as error:
            faults = (
                f"{_place(fault['loc'])}{fault['msg'].removeprefix('Value error, ')}"
                for fault in error.errors()
            )
            raise HerdmarkError(f"{path}: {'; '.join(faults)}") from None
        except UnicodeDecodeError:
            raise HerdmarkError(f"{path}: not UTF-8 text; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise HerdmarkError(f"{path}: not TOML: {error}") from None

    def text(self) -> str:
        table = self.model_dump(
            mode="json", exclude_none=True, exclude=set() if self.cameras else {"cameras"}
        )
        return tomli_w.dumps(table, multiline_strings=True) + ADVICE


def _place(location: tuple[int | str, ...]) -> str:
    words = " ".join(str(part + 1) if isinstance(part, int) else part for part in location)
    return words and f"{words}: "
