"""A whole installation, copied as it is at one moment. Every id stays the same, so no link to it breaks.

A backup is laid out as an embedded home, whichever stores it came from.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import BaseModel, ValidationError
from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from herdmark.errors import HerdmarkError
from herdmark.herd.adaptations import SHARED
from herdmark.stores.forms import Stores, embedded
from herdmark.stores.objects import FolderObjects, MissingObjectError, Objects, kind_of, write_whole
from herdmark.stores.tables import FarmRow, Row

BATCH = 500


class Contents(BaseModel):
    """backup.json. The database has its own version, and is migrated as it is restored."""

    format: Literal[1] = 1
    of_platform: bool
    objects: dict[str, int]  # how many there are under each prefix


def back_up(stores: Stores, folder: Path, of_platform: bool) -> list[str]:
    """Farms may go on working. The folder appears only when it is whole. Returns the farms' names."""
    if folder.exists():
        raise HerdmarkError(f"{folder}: it exists; name a new folder for each backup")
    folder.absolute().parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.absolute().parent, prefix=".backup-") as scratch:
        copy = embedded(partial := Path(scratch, "backup"))
        # Objects are copied before the rows, since some may be deleted meanwhile, and again for the new ones.
        with stores.reading() as session:
            _copy_living(stores, copy, _prefixes(session))
        with stores.reading() as session, copy.writing() as target:
            prefixes, names = _prefixes(session), _names(session)
            _copy_living(stores, copy, prefixes)
            _copy_rows(session, target)
        copy.database.dispose()
        counts = {prefix: sum(1 for _ in copy.objects(prefix)) for prefix in prefixes}
        contents = Contents(of_platform=of_platform, objects=counts)
        write_whole(partial / "backup.json", contents.model_dump_json().encode())
        partial.rename(folder)
    return names


def contents_of(folder: Path) -> Contents:
    try:
        return Contents.model_validate_json((folder / "backup.json").read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        raise HerdmarkError(f"{folder}: not a backup, or one made by a newer herdmark") from None


def restore(folder: Path, stores: Stores) -> list[str]:
    """Into empty stores. The rows come last and together, so an interrupted one can be run again."""
    contents = contents_of(folder)
    with stores.reading() as session:
        if any(session.scalar(select(table.c.id).limit(1)) for table in Row.metadata.sorted_tables):
            raise HerdmarkError(
                "there are farms or keys here already; a backup is restored into empty stores"
            )
    for prefix, count in contents.objects.items():
        source = FolderObjects(folder / "farms" / prefix)
        if len(keys := list(source)) != count:
            raise HerdmarkError(f"{source}: it should hold {count} files, and holds {len(keys)}")
        target = stores.objects(prefix)
        for key in set(keys) - set(target):
            target.put(kind_of(key), source.get(key))
    with TemporaryDirectory() as scratch:  # so that the backup itself is not migrated
        shutil.copyfile(folder / "herdmark.db", Path(scratch, "herdmark.db"))
        with embedded(Path(scratch)).reading() as session, stores.writing() as target_session:
            _copy_rows(session, target_session)
            return _names(session)


def _names(session: Session) -> list[str]:
    return list(session.scalars(select(FarmRow.name).filter_by(state="open").order_by(FarmRow.name)))


def _prefixes(session: Session) -> list[str]:
    return [SHARED, *session.scalars(select(FarmRow.prefix).where(FarmRow.state.in_(("open", "joining"))))]


def _copy_living(source: Stores, target: Stores, prefixes: list[str]) -> None:
    for prefix in prefixes:
        theirs, ours = source.objects(prefix), target.objects(prefix)
        for key in set(theirs) - set(ours):
            _copy_unless_gone(theirs, ours, key)


def _copy_unless_gone(source: Objects, target: Objects, key: str) -> None:
    try:
        target.put(kind_of(key), source.get(key))
    except MissingObjectError:
        if source.has(key):  # It was not pruned, but is damaged.
            raise


def _copy_rows(source: Session, target: Session) -> None:
    for table in Row.metadata.sorted_tables:
        rows = source.execute(select(table).order_by(table.c.id).execution_options(yield_per=BATCH))
        for batch in rows.mappings().partitions():
            target.execute(insert(table), list(map(dict, batch)))
        if target.get_bind().dialect.name == "postgresql":
            counter = func.pg_get_serial_sequence(table.name, "id")
            target.execute(select(func.setval(counter, func.max(table.c.id))))
