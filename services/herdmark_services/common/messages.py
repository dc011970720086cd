"""What an edge box sends and is sent, as MessagePack. No message names its farm: the topic does."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

import msgpack
from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from herdmark.errors import HerdmarkError
from herdmark.frames.camera_settings import Outline
from herdmark.frames.depth import Intrinsics
from herdmark.names import Name

MAX_JPEG = 900_000  # bytes. Kafka's default limit for a message is 1 MiB.
MAX_SIDE = 1600  # pixels. The models look at no more.


Token = Annotated[str, Field(pattern=r"^[ -~]{1,200}$")]
Time = Annotated[
    AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))
]
Count = Annotated[int, Field(ge=0, lt=2**53)]


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1

    def pack(self) -> bytes:
        return bytes(msgpack.packb(self.model_dump(), datetime=True))


class Hello(Message):
    """Proves the link, and its receipt tells the box the time."""

    kind: Literal["hello"] = "hello"
    camera: None = None
    time: None = None


class DepthPicture(BaseModel):
    model_config = ConfigDict(frozen=True)

    png: bytes = Field(repr=False, strict=True)  # 16 bits, in millimetres; empty if no animal is there
    lens: Intrinsics


class Frame(Message):
    """Holds a picture or depth, or says that nothing has changed `since` the frame of that number."""

    kind: Literal["frame"] = "frame"
    camera: Name
    stream: Token
    settings: Token = "live"
    source: Name
    started_at: Time | None
    sequence: Count
    offset_s: float = Field(ge=0, le=1e9)
    duration_s: float = Field(ge=0, le=86400)
    width: int = Field(gt=0, le=2**14)  # of the camera's own picture, which boxes are measured in
    jpeg: bytes | None = Field(None, repr=False, strict=True)
    depth: DepthPicture | None = None
    since: Count | None = None
    last: bool = False

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if sum(part is not None for part in (self.jpeg, self.depth, self.since)) != 1:
            raise ValueError("a frame needs either a picture or the number of one")
        return self

    @property
    def time(self) -> datetime | None:
        return self.started_at and self.started_at + timedelta(seconds=self.offset_s)

    def shifted(self, by: timedelta) -> Self:
        return self.model_copy(update={"started_at": self.started_at and self.started_at + by})


class Gap(Message):
    """Time of which no frame will come. It is sent again under the same key as it grows."""

    kind: Literal["gap"] = "gap"
    camera: Name
    key: Token
    cause: Literal["off", "silent", "frozen", "thinned"]
    start: Time
    end: Time
    frames: Count = 0

    @property
    def time(self) -> datetime:
        return self.end

    def shifted(self, by: timedelta) -> Self:
        start = self.start if self.cause == "off" else self.start + by  # The run before stamped that.
        return self.model_copy(update={"start": start, "end": self.end + by})


class Order(Message):
    """To a box. Its mask adds to the one in the box's own file, and never uncovers anything."""

    kind: Literal["order"] = "order"
    camera: Name
    revision: Count
    mask: Outline | None
    fps: float | None = Field(ge=0.001, le=30)
    time: None = None


class Obeyed(Message):
    kind: Literal["obeyed"] = "obeyed"
    camera: Name
    revision: Count
    time: None = None


AnyMessage = Hello | Frame | Gap | Order | Obeyed
_ANY: TypeAdapter[AnyMessage] = TypeAdapter(Annotated[AnyMessage, Field(discriminator="kind")])


def unpack(data: bytes) -> AnyMessage:
    try:
        return _ANY.validate_python(msgpack.unpackb(data, timestamp=3))
    except ValidationError as error:
        fault = error.errors()[0]
        raise HerdmarkError(f"{'.'.join(map(str, fault['loc'])) or 'message'}: {fault['msg']:.200}") from None
    except (ValueError, OverflowError):
        raise HerdmarkError("not MessagePack") from None
