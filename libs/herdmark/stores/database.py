"""Opening the database, at the newest schema.

In both forms, transactions of `engine.execution_options(writing=True)` may write, and the others see one
unchanging state and never wait.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import InterfaceError, OperationalError

from herdmark.errors import HerdmarkError, UnavailableError

WRITER_WAIT_S = 120
MIGRATION_LOCK, ADAPTING_LOCK = int.from_bytes(b"herdmark"), int.from_bytes(b"adapting")


def open_sqlite(path: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": WRITER_WAIT_S})
    event.listen(engine, "connect", _configure_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    event.listen(engine, "handle_error", _explain_sqlite)
    # SQLite will not wait for its turn to switch a new file to write-ahead logging.
    with FileLock(path.with_suffix(".lock")), engine.execution_options(writing=True).connect() as connection:
        # SQLite alters a table by copying it, which the rows that point at it would forbid.
        connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
        with connection.begin():
            _upgrade(connection, str(path))
    engine.dispose()
    return engine


def open_postgres(url: str, writer_wait_s: int = WRITER_WAIT_S) -> Engine:
    address = make_url(url).set(drivername="postgresql+psycopg")
    from psycopg import IsolationLevel

    options = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
    engine = create_engine(address, connect_args=options, pool_pre_ping=True, hide_parameters=True)
    where = f"PostgreSQL at {address.host}:{address.port or 5432}"

    @event.listens_for(engine, "connect")
    def connect(driver: Any, _: object) -> None:
        driver.execute(f"SET lock_timeout = '{writer_wait_s}s'")
        driver.commit()

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        driver: Any = connection.connection.dbapi_connection
        is_writing = connection.get_execution_options().get("writing")
        driver.isolation_level = (
            IsolationLevel.READ_COMMITTED if is_writing else IsolationLevel.REPEATABLE_READ
        )

    @event.listens_for(engine, "handle_error")
    def explain(context: ExceptionContext) -> None:
        if not context.is_pre_ping and isinstance(
            context.sqlalchemy_exception, OperationalError | InterfaceError
        ):
            raise UnavailableError(f"{where}: {str(context.original_exception).splitlines()[0]}")

    with engine.execution_options(writing=True).begin() as connection:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
        _upgrade(connection, where)
    return engine


@contextmanager
def alone(engine: Engine) -> Iterator[None]:
    """For adapting, of which there is one at a time. The lock goes with the process, however that ends."""
    with ExitStack() as stack:
        free = False
        if engine.dialect.name == "sqlite":
            with suppress(Timeout):
                stack.enter_context(FileLock(f"{engine.url.database}.adapting", timeout=0))
                free = True
        else:
            connection = stack.enter_context(engine.connect())
            connection.detach()  # so that it is closed, and not kept in the pool with its lock
            free = connection.exec_driver_sql(f"SELECT pg_try_advisory_lock({ADAPTING_LOCK})").scalar_one()
            connection.commit()
        if not free:
            raise HerdmarkError(
                "a model is being adapted already, by `adapt` or the monthly job; wait for it"
            )
        yield


def migrations(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "herdmark.stores:migrations")
    return config


def _upgrade(connection: Connection, where: str) -> None:
    try:
        command.upgrade(migrations(connection), "head")
    except CommandError:
        raise HerdmarkError(f"{where}: written by a newer herdmark; upgrade this one to open it") from None


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The driver would begin only at the first write, after the reads.
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")


def _explain_sqlite(context: ExceptionContext) -> None:
    """A full disk, a damaged file or a lock that is never given up is for the user to mend."""
    error = context.original_exception
    if context.engine and type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError):
        raise HerdmarkError(f"{context.engine.url.database}: {error}")


def _begin_sqlite(connection: Connection) -> None:
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if connection.get_execution_options().get("writing") else "BEGIN"
    )
