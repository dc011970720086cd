"""herdmark farm"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from herdmark.errors import HerdmarkError, UnavailableError
from herdmark_services.cli.terminal import AsJson, agreed, existing_farm, notes, platform_farm, print_records

if TYPE_CHECKING:
    from herdmark.herd.farm import Farm

app = typer.Typer(help="The farms, on the platform and embedded.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The farm's name.")]
Out = Annotated[Path | None, typer.Option(help="The edge file to write. By default, ID.edge.toml.")]


@app.command()
def add(
    name: Name,
    time_zone: Annotated[
        str | None, typer.Option(help="Such as Europe/Dublin. By default, this machine's.")
    ] = None,
    slug: Annotated[
        str | None, typer.Option("--id", help="For its topics. By default, from the name.")
    ] = None,
    out: Out = None,
) -> None:
    """Put a farm on the platform. An embedded farm of that name moves there, with all that it has."""
    from tzlocal import get_localzone_name

    from herdmark.names import slug_of
    from herdmark_services.common import farms
    from herdmark_services.common.settings import load_settings

    slug, zone = slug or slug_of(name), _zone(time_zone or get_localzone_name() or "UTC")
    out = _writable(out, slug)
    farm = farms.add(load_settings(), name, slug, zone)
    print(f"{farm.name} is on the platform, with the id {slug} and the time zone {zone}.")
    _write_edge_file(farm, out)


@app.command()
def renew(name: Name, out: Out = None) -> None:
    """Write a new edge file, with a new password. The old one opens no new connection."""
    farm = platform_farm(name)
    _write_edge_file(farm, _writable(out, str(farm.slug)))


@app.command()
def zone(name: Name, time_zone: Annotated[str, typer.Argument(help="Such as Europe/Dublin.")]) -> None:
    """Change a farm's time zone."""
    with existing_farm(name).writing() as books:
        books.row.time_zone = _zone(time_zone)
    print(f"The time zone of {books.row.name} is {books.row.time_zone}.")


@app.command()
def share(name: Name, stop: Annotated[bool, typer.Option("--stop", help="Take that back.")] = False) -> None:
    """Let a farm's pictures train the model that farms share, and give it that model."""
    from herdmark.herd import adaptations

    with (farm := existing_farm(name)).writing() as books:
        books.row.shares = not stop
    if stop:
        adaptations.delete_unconsented(farm.stores)
        print(f"{books.row.name} shares no pictures. The monthly job rebuilds any model that has them.")
    else:
        print(f"{books.row.name} shares its pictures.")


@app.command("list")
def list_farms(as_json: AsJson = False) -> None:
    """List the farms."""
    from sqlalchemy import select

    from herdmark.stores.forms import embedded
    from herdmark.stores.tables import FarmRow
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import platform_stores

    settings = load_settings()
    with embedded(settings.home).reading() as session:
        farms = {row.prefix: row for row in session.scalars(select(FarmRow))}
    try:
        if settings.database_url:
            with platform_stores(settings).reading() as session:
                farms |= {row.prefix: row for row in session.scalars(select(FarmRow)) if row.models}
    except UnavailableError as error:
        notes.print(f"{error}. Only the farms added from this machine are listed.")
    states = {"joining": "half added", "removed": "half removed"}
    rows = [
        (
            row.name,
            row.slug,
            states.get(row.state, "platform" if row.slug else "embedded"),
            row.time_zone,
            row.shares,
        )
        for row in sorted(farms.values(), key=lambda row: row.name.casefold())
    ]
    print_records(("farm", "id", "where", "time_zone", "shares"), rows, as_json)


@app.command()
def remove(name: Name, yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False) -> None:
    """Delete a farm and all that is its own, for good."""
    from herdmark_services.common import farms
    from herdmark_services.common.settings import load_settings

    settings = load_settings()
    stores, row = farms.locate(settings, name)
    if row is None:
        raise HerdmarkError(f"{name}: there is no such farm; see `herdmark farm list`")
    if not yes and not agreed(f"Delete {row.name}, with its animals, sightings and pictures, for good?"):
        raise HerdmarkError(f"{row.name} was not removed. To remove it without being asked, add --yes")
    farms.remove(settings, stores, row)
    print(f"{row.name} was removed.")


def _zone(name: str) -> str:
    from zoneinfo import available_timezones

    known = {zone.casefold(): zone for zone in available_timezones()}
    if zone := known.get(name.strip().replace(" ", "_").casefold()):
        return zone
    raise HerdmarkError(f"{name}: not a time zone; name one such as Europe/Dublin or America/Chicago")


def _writable(out: Path | None, slug: str) -> Path:
    path = out or Path(f"{slug}.edge.toml")
    if path.exists():
        raise HerdmarkError(f"{path}: it exists, and may hold a farm's cameras; name another file with --out")
    if not os.access(path.parent, os.W_OK):
        raise HerdmarkError(f"{path}: its folder is missing or cannot be written to; name another with --out")
    return path


def _write_edge_file(farm: "Farm", path: Path) -> None:
    from herdmark.stores.objects import write_whole
    from herdmark_services.common import farms
    from herdmark_services.common.settings import load_settings

    write_whole(path, farms.credentials(load_settings(), farm).text().encode())
    print(
        f"{path} holds its password. Add the cameras to it, then run on the farm: herdmark edge {path.name}"
    )
