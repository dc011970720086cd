"""herdmark console, key and export"""

from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli.terminal import AsJson, existing_farm, notes, open_farm, print_records

if TYPE_CHECKING:
    from herdmark.stores.forms import Stores

keys_app = typer.Typer(help="Keys for the console and the API.", no_args_is_help=True)

Embedded = Annotated[
    bool, typer.Option("--embedded", help="This machine's own farms, even if there is a platform.")
]
OneFarm = Annotated[str | None, typer.Option("--farm", help="By default, every farm.")]
Day = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d"], help="A local day. By default, the last 31.")
]


def console(
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    host: Annotated[str, typer.Option(help="For a phone, an address that it can reach.")] = "127.0.0.1",
    embedded: Embedded = False,
) -> None:
    """Serve the console and the API."""
    from sqlalchemy import select

    from herdmark.herd import keys
    from herdmark.stores.tables import Key
    from herdmark_services.api.desk import Office
    from herdmark_services.api.server import listening, serve
    from herdmark_services.common.service import running
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import stores_of

    settings, door = load_settings(), listening(host, port)
    on_platform = bool(settings.database_url) and not embedded
    office = Office(settings, stores_of(on_platform), on_platform)
    with office.stores.writing() as session:
        if session.scalar(select(Key.id).limit(1)) is None:
            _, secret = keys.issue(session, None, "first operator", "operator")
            print(f"Log in with this key, which is shown only now: {secret}")
    print(f"The console is at http://{host}:{door.getsockname()[1]}/", flush=True)
    with running("api", host, None) as service:
        serve(office, service, door)


def _stores(farm: str | None, embedded: bool, create: bool = False) -> "tuple[Stores, int | None]":
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import stores_of

    if farm is None:
        return stores_of(bool(load_settings().database_url) and not embedded), None
    opened = (open_farm if create else existing_farm)(farm)
    return opened.stores, opened.id


@keys_app.command()
def add(
    name: Annotated[str, typer.Argument(help="Whose it is. The audit log says so.")],
    role: Annotated[Literal["viewer", "manager", "operator"], typer.Option()] = "manager",
    farm: OneFarm = None,
    embedded: Embedded = False,
) -> None:
    """Make a key, and print it. It is stored only as a hash."""
    from herdmark.herd import keys

    stores, farm_id = _stores(farm, embedded, create=True)
    with stores.writing() as session:
        key, secret = keys.issue(session, farm_id, name, role)
    notes.print(f"Key {key.id}, which is shown only now:")
    print(secret)


@keys_app.command("list")
def list_keys(farm: OneFarm = None, embedded: Embedded = False, as_json: AsJson = False) -> None:
    """List the keys that are in force."""
    from herdmark.herd import keys
    from herdmark.stores.tables import FarmRow

    stores, farm_id = _stores(farm, embedded)
    with stores.reading() as session:
        rows = [
            (
                key.id,
                key.name,
                key.role,
                key.farm_id and session.get_one(FarmRow, key.farm_id).name,
                key.created_at,
            )
            for key in session.scalars(keys.in_force())
            if farm_id in (None, key.farm_id)
        ]
    print_records(("key", "name", "role", "farm", "created"), rows, as_json)


@keys_app.command()
def revoke(
    number: Annotated[int, typer.Argument(min=0, max=2**53, help="From `key list`.")],
    farm: OneFarm = None,
    embedded: Embedded = False,
) -> None:
    """Revoke a key. Browsers that logged in with it are logged out."""
    from herdmark.herd import keys
    from herdmark.stores.tables import now

    stores, farm_id = _stores(farm, embedded)
    with stores.writing() as session:
        key = session.scalar(keys.in_force().filter_by(id=number))
        if key is None or farm_id not in (None, key.farm_id):
            raise HerdmarkError(f"there is no key {number}; see `herdmark key list`")
        key.revoked_at = now()
    print(f"The key of {key.name} is revoked.")


def export(
    farm: Annotated[str, typer.Option("--farm", help="The farm.")],
    out: Annotated[
        Path, typer.Option(help="The file: .csv, .parquet, .json for ICAR ADE, or .zip for everything.")
    ],
    first: Day = None,
    last: Day = None,
) -> None:
    """Write each animal's days for other software, or all of a farm's data."""
    import tempfile

    from herdmark.herd import budgets
    from herdmark.report import exports

    forms = {Path(name).suffix: form for form, name in exports.FILE_NAMES.items()}
    if out.suffix.lower() not in forms:
        raise HerdmarkError(f"{out}: its ending says what to write, and must be {', '.join(forms)}")
    out.parent.mkdir(parents=True, exist_ok=True)
    with existing_farm(farm).reading() as books, tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        until = min(last.date() if last else budgets.LATEST, budgets.today(books))
        since = first.date() if first else max(until, budgets.EARLIEST) - timedelta(exports.USUAL_DAYS - 1)
        if not budgets.EARLIEST <= since <= until:
            raise HerdmarkError(f"--first {since}: it must lie between {budgets.EARLIEST} and {until}")
        exports.write(books, forms[out.suffix.lower()], whole := Path(scratch, "export"), since, until)
        whole.replace(out)
    print(f"Written: {out}")
