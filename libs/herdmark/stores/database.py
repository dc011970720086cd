"""Opening the embedded database, at the newest schema."""

import sqlite3
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.engine import ExceptionContext

from herdmark.errors import HerdmarkError

WRITER_WAIT_S = 120


def open_database(path: Path) -> Engine:
    """Transactions of `engine.execution_options(writing=True)` take turns; readers never wait."""
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": WRITER_WAIT_S})
    event.listen(engine, "connect", _configure)
    event.listen(engine, "begin", _begin)
    event.listen(engine, "handle_error", _explain)
    # SQLite will not wait for its turn to switch a new file to write-ahead logging.
    with FileLock(path.with_suffix(".lock")), engine.execution_options(writing=True).begin() as connection:
        try:
            command.upgrade(migrations(connection), "head")
        except CommandError:
            raise HerdmarkError(f"{path}: written by a newer herdmark; upgrade this one to open it") from None
    return engine


def migrations(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "herdmark.stores:migrations")
    return config


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The driver would begin only at the first write, after the reads.
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")


def _explain(context: ExceptionContext) -> None:
    """A full disk, a damaged file or a lock that is never given up is for the user to mend."""
    error = context.original_exception
    if context.engine and type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError):
        raise HerdmarkError(f"{context.engine.url.database}: {error}")


def _begin(connection: Connection) -> None:
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if connection.get_execution_options().get("writing") else "BEGIN"
    )
