"""herdmark gallery"""

from typing import Annotated

import typer

from herdmark.modalities import MODALITIES
from herdmark_services.cli.terminal import AsJson, FarmName, Known, notes, open_farm, print_records

app = typer.Typer(help="Versions of the references that animals are matched against.", no_args_is_help=True)


@app.command("list")
def list_versions(farm: FarmName, as_json: AsJson = False) -> None:
    """List the versions."""
    from herdmark.herd import galleries

    with open_farm(farm).reading() as books:
        rows = [
            (v.number, v.current, v.modality, v.animals, v.references, v.created_at, v.reason)
            for modality in MODALITIES
            for v in galleries.versions(books, modality)
        ]
    print_records(
        ("version", "current", "modality", "animals", "references", "created", "reason"),
        rows,
        as_json,
        books.farm.zone,
    )


@app.command()
def rollback(
    farm: FarmName,
    version: Annotated[
        int | None, typer.Argument(help="By default, the one that the current grew from.")
    ] = None,
    modality: Known = "coat",
) -> None:
    """Give the animals the references they had in another version."""
    from herdmark.pipeline import corrections

    with open_farm(farm).writing() as books:
        number = corrections.roll_back(books, version, modality).number
    print(f"Gallery version {number} is current.")
    notes.print(
        "Later animals, names, merges and moved pictures are kept. `herdmark herd undo` takes those back."
    )
