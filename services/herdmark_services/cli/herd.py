"""herdmark name, sightings and herd"""

import sys
from collections import Counter
from dataclasses import astuple
from pathlib import Path
from typing import Annotated, Literal

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli.terminal import AsJson, FarmName, agreed, open_farm, print_records, print_table

app = typer.Typer(help="The farm's animals, and the log of changes to them.", no_args_is_help=True)


def name(
    old: Annotated[str, typer.Argument(help="Her present name, such as P-0003.")],
    new: Annotated[str, typer.Argument(help="Her farm number.")],
    farm: FarmName,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="If NEW is in use, merge the two without asking.")
    ] = False,
) -> None:
    """Give an animal her farm number. Her history follows her."""
    from herdmark.herd import animals, log
    from herdmark.names import clean_name

    opened, new = open_farm(farm), clean_name(new, "an animal")
    with opened.writing() as books:
        label, holder = animals.called(books, old), log.label_named(books, new)
        if holder is None or holder is label:
            if holder is None or label.provisional:
                animals.rename(books, label, new)
            print(f"{old} is now {new}.")
            return
        together = animals.seen_together(books, label.animal_id, holder.animal_id)
    # The question is asked between transactions, so that a person who dithers holds nobody up.
    warning = " They were seen in the same frame, so they seem to be two animals." * together
    if not yes and not agreed(f"{new} is another animal's name.{warning} Merge {old} into her?"):
        raise HerdmarkError(f"{new} is in use, and nothing was changed. To merge {old} into her, add --yes")
    with opened.writing() as books:
        change = animals.merge(books, animals.called(books, old), animals.called(books, new), "person").id
    print(f"{old} was merged into {new}. `herdmark herd undo {change}` parts them again.")


def sightings(farm: FarmName, as_json: AsJson = False) -> None:
    """Print the stored sightings: each one with --json, otherwise a count for each file and animal."""
    from herdmark.herd.sightings import counted_streams, sightings_in

    with open_farm(farm).reading() as books:
        stored = (sighting for stream in counted_streams(books) for sighting in sightings_in(books, stream))
        if as_json:
            sys.stdout.writelines(sighting.model_dump_json() + "\n" for sighting in stored)
        else:
            counts = Counter((s.source, s.camera, s.animal or "unknown") for s in stored)
            print_table(("Source", "Camera", "Animal", "Sightings"), ((*key, n) for key, n in counts.items()))


@app.command("list")
def list_animals(farm: FarmName, as_json: AsJson = False) -> None:
    """List the animals."""
    from herdmark.frames.files import natural_order
    from herdmark.herd import galleries, log
    from herdmark.modalities import MODALITIES
    from herdmark.stores.tables import Animal

    with open_farm(farm).reading() as books:
        held = {
            m: Counter(row.animal_id for row in galleries.active_references(books, modality=m))
            for m in MODALITIES
        }
        labels = sorted(log.labels(books).values(), key=lambda label: natural_order(label.name))
        herd = [(label, books.session.get_one(Animal, label.animal_id)) for label in labels]
        rows = [
            (
                label.name,
                label.provisional,
                sum(n[a.id] for n in held.values()),
                [m for m in held if held[m][a.id]],
                a.last_seen,
                a.retired,
                a.away,
                a.pen,
                a.eid,
            )
            for label, a in herd
        ]
    print_records(
        ("animal", "provisional", "references", "known_by", "last_seen", "retired", "away", "pen", "eid"),
        rows,
        as_json,
        books.farm.zone,
    )


@app.command("import")
def import_herd(
    file: Annotated[Path, typer.Argument(help="A herd list, as CSV or .xlsx.")],
    farm: FarmName,
    dates: Annotated[Literal["mdy", "dmy"] | None, typer.Option(help="If its dates could be either.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Bring the herd in line with a list. It shows what would change, and asks."""
    from herdmark.herd.herd_list import read_herd_list
    from herdmark.herd.importing import import_list

    listed = read_herd_list(file, dates)
    with (opened := open_farm(farm)).writing() as books:
        steps = import_list(books, file.name, listed, apply=yes)
    if not steps:
        print(f"Nothing to change: the herd is as {file.name} says.")
        return
    print_table(("Row", "Animal", "Change"), map(astuple, steps))
    if not yes:
        if not agreed("Make these changes?"):
            raise HerdmarkError("nothing was changed. To import without being asked, add --yes")
        with opened.writing() as books:
            import_list(books, file.name, listed, apply=True)
    print(f"Imported: {len(steps)} changes.")


@app.command("log")
def show_log(farm: FarmName, as_json: AsJson = False) -> None:
    """List the enrolments, new identities, namings and merges."""
    from herdmark.herd import log

    with open_farm(farm).reading() as books:
        rows = [(c.id, c.at, c.origin, c.summary, c.undone_at is not None) for c in log.changes(books)]
    print_records(("change", "time", "by", "what", "undone"), rows, as_json, books.farm.zone)


@app.command()
def undo(change: Annotated[int, typer.Argument(help="Its number in `herd log`.")], farm: FarmName) -> None:
    """Take a change back."""
    from herdmark.pipeline import corrections

    with open_farm(farm).writing() as books:
        summary = corrections.undo(books, change).summary
    print(f"Undone: {summary}.")
