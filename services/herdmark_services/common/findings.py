"""What `herdmark doctor` reports."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from herdmark.errors import HerdmarkError


class Finding(NamedTuple):
    check: str
    ok: bool
    trouble: str | None = None
    mend: str | None = None


def checked(name: str, check: Callable[[], object], mend: str) -> Finding:
    try:
        check()
    except (HerdmarkError, OSError) as error:
        return Finding(name, False, str(error), mend)
    return Finding(name, True)


def require_room(folder: Path, megabytes: float) -> None:
    there = next(path for path in (folder, *folder.parents) if path.exists())
    if not os.access(there, os.W_OK):
        raise HerdmarkError(f"{there}: it cannot be written to")
    if (free := shutil.disk_usage(there).free / 1e6) < megabytes:
        raise HerdmarkError(f"{there}: {free:.0f} MB are free, and {megabytes:.0f} are needed")
