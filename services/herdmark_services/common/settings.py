from pathlib import Path

from pydantic import field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """Read from HERDMARK_* in the environment."""

    model_config = SettingsConfigDict(env_prefix="HERDMARK_", env_ignore_empty=True)

    home: Path = Path.home() / ".herdmark"

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()
