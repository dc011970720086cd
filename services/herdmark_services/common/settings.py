"""Settings: from HERDMARK_* in the environment, and failing that from what `herdmark up` saved."""

import re
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from herdmark.errors import HerdmarkError


def _unambiguous(url: str) -> str:
    """Otherwise part of the password would be taken for the host, and be shown in messages."""
    if url and not re.fullmatch(r"[\w+]+://([^@/?#]*@)?([\w.-]*|\[[\w:.]+\])(:\d{1,5})?([/?][^@]*)?", url):
        raise ValueError("not an address; in a password, write @ as %40, / as %2F, ? as %3F and # as %23")
    return url


FullPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Secret = Annotated[str, Field(repr=False)]
SecretUrl = Annotated[Secret, AfterValidator(_unambiguous)]
HOUR_S, DAY_S = 3600, 86400


class Port(IntEnum):
    """Counted from `first_port`."""

    KAFKA = 0
    KAFKA_FARMS = 1
    KAFKA_CONTROLLER = 2
    MINIO = 3
    REDIS = 4
    POSTGRES = 5
    MODELS = 6
    SERVE = 7
    INGEST = 8
    JOBS = 9
    API = 10
    CONSOLE = 11


class Settings(BaseModel):
    home: FullPath = Path.home() / ".herdmark"
    programs: FullPath = Path.home() / ".cache/herdmark"
    first_port: int = Field(24600, ge=1024, le=65000)
    listen: str = "127.0.0.1"  # for the services' metrics and health, and the console

    kafka_servers: str = ""
    kafka_farm_servers: str = ""  # as farms reach them, if that differs
    kafka_user: str = ""
    kafka_password: Secret = ""
    kafka_ca: FullPath | None = None
    database_url: SecretUrl = Field("", pattern=r"^(postgres(ql)?(\+\w+)?://.+)?$")
    redis_url: SecretUrl = Field("", pattern=r"^((rediss?|unix)://.+)?$")
    s3_url: str = Field("", pattern=r"^(https?://[^/@]+/?)?$")
    s3_bucket: str = Field("herdmark", pattern=r"^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$")
    s3_access_key: str = ""
    s3_secret_key: Secret = ""
    serve_url: str = Field("", pattern=r"^(https?://[^@]+)?$")
    serve_token: Secret = ""

    partitions: PositiveInt = 4
    farm_quota_mbit: PositiveFloat = 50
    live_lag_s: PositiveFloat = 10
    teacher_share: PositiveFloat = 0.5
    student_check_s: float = Field(30, ge=0)
    student_recipe: str = "student"
    frame_retention_hours: PositiveFloat = 72
    sighting_retention_days: PositiveFloat = 7
    dead_letter_retention_days: PositiveFloat = 14
    crop_retention_days: PositiveFloat = 90
    crop_quota_mb: int = Field(5000, ge=0)
    seal_every_s: PositiveFloat = 900
    detail_retention_days: PositiveFloat = 7

    api_requests_a_minute: PositiveInt = 1200
    video_upload_mb: PositiveInt = 500
    webhook_origins: str = ""

    monthly_check_s: float = Field(3600, ge=0)
    monthly_min_crops: int = Field(2000, ge=16)
    monthly_soak_hours: float = Field(24, ge=0, le=1000)
    monthly_recipe: str = "compact"
    monthly_min_close_ups: int = Field(100, ge=1)
    monthly_face_recipe: str = "face"
    monthly_muzzle_recipe: str = "muzzle"
    monthly_workers: int | None = Field(None, ge=1, le=256)

    @property
    def platform(self) -> Path:
        return self.home / "platform"

    @property
    def crop_quota(self) -> int:
        return self.crop_quota_mb * 10**6

    @property
    def allowed_origins(self) -> list[str]:
        return self.webhook_origins.replace(",", " ").split()

    def port(self, of: Port) -> int:
        return self.first_port + of

    def require(self, *names: str) -> None:
        for name in names:
            if not getattr(self, name):
                raise HerdmarkError(
                    f"this needs the platform: run `herdmark up`, or set HERDMARK_{name.upper()}"
                )


class Saved(BaseModel):
    """platform/settings.json"""

    format: Literal[1] = 1
    secrets: dict[str, str] = {}
    local: dict[str, Any] = {}  # that point at the servers which `herdmark up` runs
    given: dict[str, Any] = {}  # by the operator

    @staticmethod
    def path(home: Path) -> Path:
        return home / "platform/settings.json"

    @classmethod
    def read(cls, home: Path) -> "Saved":
        path = cls.path(home)
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError:
            raise HerdmarkError(f"{path}: damaged, or written by a newer herdmark") from None


class _Environment(BaseSettings, Settings):
    model_config = SettingsConfigDict(env_prefix="HERDMARK_", env_ignore_empty=True)


def from_environment() -> dict[str, Any]:
    try:
        return _Environment().model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        raise HerdmarkError(f"HERDMARK_{str(fault['loc'][0]).upper()}: {cause}") from None


def load_settings(given: dict[str, Any] | None = None) -> Settings:
    """`given` takes the place of the environment."""
    given = from_environment() if given is None else given
    saved = Saved.read(Settings(**given).home)
    return Settings(**(saved.local | saved.given | given))
