"""What a depth file does not say about the camera that took it."""

import re
import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from herdmark.errors import HerdmarkError
from herdmark.frames.depth import Intrinsics

METRES_IN = {"mm": 0.001, "cm": 0.01, "m": 1.0}
DESCRIPTION = "camera.toml"
FOLDERS_UP = 3  # the pass's, the animal's and the herd's
MAX_BYTES = 100_000


class DepthCamera(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    units: Literal["mm", "cm", "m"] | None = None
    intrinsics: Intrinsics | None = None

    @field_validator("units", mode="before")
    @classmethod
    def _in_any_case(cls, units: Any) -> Any:
        return units.strip().lower() if isinstance(units, str) else units

    @field_validator("intrinsics", mode="before")
    @classmethod
    def _in_order(cls, given: Any) -> Any:
        given = re.split(r"[,;\s]+", given.strip()) if isinstance(given, str) else given
        if not isinstance(given, list):
            return given
        if len(given) != len(Intrinsics.model_fields):
            raise ValueError("give four numbers in pixels, with decimal points: fx,fy,cx,cy")
        return dict(zip(Intrinsics.model_fields, given, strict=True))

    @classmethod
    def checked(cls, given: dict[str, Any], source: str) -> Self:
        try:
            return cls.model_validate({key.lower(): value for key, value in given.items()})
        except ValidationError as error:
            fault = error.errors()[0]
            place, cause = " ".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
            raise HerdmarkError(f"{source}{place}: {cause}") from None

    def completed_for(self, path: Path) -> Self:
        """With what the nearest description says, wherever this says nothing."""
        for folder in path.absolute().parents[:FOLDERS_UP]:
            if (file := folder / DESCRIPTION).is_file():
                return self._read(file).model_copy(update={key: value for key, value in self if value})
        return self

    @classmethod
    def _read(cls, file: Path) -> Self:
        if file.stat().st_size > MAX_BYTES:
            raise HerdmarkError(f"{file}: too large to describe a camera")
        try:
            table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise HerdmarkError(f"{file}: not TOML in UTF-8 ({error})") from None
        return cls.checked(table, f"{file}: ")


UNDESCRIBED = DepthCamera()


def unknown(path: Path, names: list[str]) -> HerdmarkError:
    options = {"units": "--units mm, cm or m", "intrinsics": "--intrinsics fx,fy,cx,cy"}
    return HerdmarkError(
        f"{path}: the file does not say its {' or its '.join(names)}; "
        f"give {' and '.join(options[name] for name in names)}, or the same in a {DESCRIPTION} beside it"
    )
