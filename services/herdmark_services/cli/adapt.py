"""herdmark adapt"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from herdmark.errors import HerdmarkError
from herdmark.names import clean_name
from herdmark_services.cli import running
from herdmark_services.cli.terminal import (
    AsJson,
    Changes,
    changed,
    existing_farm,
    open_farm,
    print_records,
    progress,
    tracker,
)

if TYPE_CHECKING:
    from herdmark.herd.farm import Farm


def _pairs(metavar: str, help: str) -> object:
    return typer.Option(metavar=metavar, help=help)


def adapt(
    source: Annotated[Path | None, typer.Option(help="Known animals. By default, the simulator's.")] = None,
    target: Annotated[
        list[str] | None, _pairs("NAME=DIR", "A farm, and unlabelled pictures from it.")
    ] = None,
    farm: Annotated[list[str] | None, _pairs("NAME", "A farm, with the crops that it has kept.")] = None,
    herd_size: Annotated[list[str] | None, _pairs("NAME=N", "How many animals a target has.")] = None,
    check: Annotated[list[str] | None, _pairs("NAME=DIR", "Known animals of a target, for the gate.")] = None,
    join: Annotated[
        Path | None,
        typer.Option(help="A model.safetensors to add the targets to, changing nothing else in it."),
    ] = None,
    recipe: Annotated[str, typer.Option(help="A file, or compact or paper.")] = "compact",
    changes: Changes = None,
    workers: running.Workers = None,
    tune: running.Tune = False,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the joint model and each farm's report.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Adapt the coat model to farms with no labels. Each gets it if it passes the gate there."""
    folders, kept = _by_farm("--target", target), [clean_name(name, "a farm") for name in farm or []]
    names = [*folders, *kept]
    if not names:
        raise HerdmarkError("name at least one --target NAME=DIR or --farm NAME")
    sizes, checks = _by_farm("--herd-size", herd_size, names), _by_farm("--check", check, names)
    if bad := [size for size in sizes.values() if not (size.isdecimal() and 2 <= int(size) <= 10**6)]:
        raise HerdmarkError(f"--herd-size: {bad[0]!r} is not a whole number from 2 to 1000000")

    from herdmark.herd import adaptations
    from herdmark.training.adaptation import inputs, run
    from herdmark.training.adaptation.joint import Joint
    from herdmark.training.adaptation.recipe import AdaptRecipe
    from herdmark.training.cards import SIMULATOR
    from herdmark.training.coats.course import CoatCourse
    from herdmark.training.recipe import read_as
    from herdmark.training.run import judge

    settings = read_as(AdaptRecipe, recipe, changed(changes))
    if tune and not settings.search:
        raise HerdmarkError(f"{recipe}: --tune needs a [search] table in the recipe")
    if join and not settings.domain_norms:
        raise HerdmarkError("--join trains a farm's own norms alone, so it needs domain_norms")
    start = Joint.read(join, settings) if join else Joint.first(settings)
    if out:
        out.mkdir(parents=True, exist_ok=True)
    existing = {name: existing_farm(name) for name in kept}
    _require_sharing(list(existing.values()) if len(names) > 1 or join else [])
    with progress() as bars:
        course = CoatCourse(settings, tracker(bars))
        known = inputs.Folder.of_source(source, settings, course.track) if source else None
        found = {
            n: inputs.Folder.of_target(_path(path), settings, course.track) for n, path in folders.items()
        }
        farms = existing | {name: open_farm(name) for name in folders}
        _require_fit(names, farms)
        given = {name: course.read_evidence(farms[name], _path(path)) for name, path in checks.items()}
        first = next(iter(farms.values()))
        with first.stores.reading() as session:
            if not adaptations.sharing(session) >= start.contributors:
                raise HerdmarkError(f"{join}: it holds pictures of a farm that does not share them")
        if not join and len(names) == len(kept) == 1:
            start = run.own_start(first, settings)
        with (
            adaptations.alone(first.stores),
            running.adapting(bool(first.slug), workers, tune, bars) as trainer,
        ):
            snapshots = {
                each.prefix: inputs.snapshot(
                    each, found.get(name), int(sizes.get(name, 0)), settings, course.track
                )
                for name, each in farms.items()
            }
            plan = run.Plan(
                settings,
                start,
                inputs.source_of(known, settings, course.track),
                f"{_name_of(source) if source else SIMULATOR}, and the targets' unlabelled pictures",
                snapshots,
                start.contributors.union(farms[name].prefix for name in kept),
                joining=join is not None,
            )
            row = run.completed(first.stores, plan.begun(first.stores, searching=tune), trainer)
            joint, results = run.joint_of(first.stores, row), []
            for name, each in farms.items():
                number = run.hand_over(each, row, joint, snapshots[each.prefix])
                held_out = list(inputs.cut_out(found[name].held_out)) if name in found else []
                results.append(
                    (each, number, judge(each, course, number, list(held_out), given.get(name, [])))
                )
    if out:
        _write(out, joint.pack(), [(each, number) for each, number, _ in results])
    rows = [(each.name, number, verdict.passed, str(verdict)) for each, number, verdict in results]
    print_records(("farm", "model", "live", "gate"), rows, as_json)


def _by_farm(option: str, pairs: list[str] | None, among: list[str] | None = None) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs or []:
        name, _, value = pair.partition("=")
        if not name.strip() or not value.strip():
            raise HerdmarkError(f"{option} {pair}: write the farm's name, then =, then the value")
        if (name := clean_name(name, "a farm")) in values:
            raise HerdmarkError(f"{option}: {name} is given twice")
        if among is not None and name not in among:
            raise HerdmarkError(f"{option}: {name} is not among the targets, which are {', '.join(among)}")
        values[name] = value.strip()
    return values


def _path(text: str) -> Path:
    return Path(text).expanduser()  # which a shell does not do after an equals sign


def _name_of(path: Path) -> str:
    from herdmark.frames.files import printable

    return printable(path.resolve().name)


def _require_fit(names: list[str], farms: dict[str, "Farm"]) -> None:
    if len({farm.prefix for farm in farms.values()}) < len(names):
        raise HerdmarkError("a farm is named twice among the targets")
    if len({bool(farm.slug) for farm in farms.values()}) > 1:
        raise HerdmarkError(
            "the targets must be all on the platform or all embedded; see `herdmark farm list`"
        )


def _require_sharing(farms: list["Farm"]) -> None:
    for farm in farms:
        with farm.reading() as books:
            if not books.row.shares:
                raise HerdmarkError(
                    f"{farm.name}: it has not agreed to share its pictures; see `herdmark farm share`"
                )


def _write(out: Path, joint: bytes, models: list[tuple["Farm", int]]) -> None:
    from herdmark.names import slug_of
    from herdmark_services.cli.train import write_report

    (out / "model.safetensors").write_bytes(joint)
    for farm, number in models:
        write_report(farm, number, out / f"{farm.id}-{slug_of(farm.name)}")
