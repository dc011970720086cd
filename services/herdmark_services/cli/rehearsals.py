"""herdmark drill and herdmark platform-demo. Each has a platform of its own, and leaves the user's alone."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli.terminal import notes, print_records, progress

if TYPE_CHECKING:
    from herdmark_services.local.stack import Stack
    from herdmark_services.rehearsals.link import Link


def drill(
    name: Annotated[str | None, typer.Argument(help="One scenario, such as kafka. By default, all.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Kill each part of a throwaway platform while frames stream, and count what is lost."""
    from herdmark_services.rehearsals import drill

    if name and name.lower() not in drill.SCENARIOS:
        raise HerdmarkError(f"{name}: the scenarios are {', '.join(drill.SCENARIOS)}")
    with _platform() as (stack, link):
        report = drill.drill(stack, link, [name.lower()] if name else drill.SCENARIOS, notes.print)
    if as_json:
        print(report.model_dump_json())
    else:
        print_records(tuple(drill.Scenario.model_fields), (dict(s).values() for s in report.scenarios), False)
    raise typer.Exit(not all(scenario.passed for scenario in report.scenarios))


def platform_demo() -> None:
    """Stream two simulated farms through a throwaway platform."""
    from herdmark.vision.hub import ALWAYS_NEEDED, fetched
    from herdmark_services.rehearsals import demo

    for model in ALWAYS_NEEDED:
        fetched(*model)
    with _platform() as (stack, _), progress() as bars:
        task = bars.add_task("Streaming", total=1)
        outcomes = demo.stream(stack.settings, notes.print, lambda share: bars.update(task, completed=share))
    print("Edge → Kafka → ingest → Ray Serve → PostgreSQL, MinIO, Redis and Kafka (simulated):")
    print_records(demo.Outcome._fields, outcomes, as_json=False)
    print("For a platform that stays: herdmark up")


@contextmanager
def _platform() -> Iterator[tuple["Stack", "Link"]]:
    from herdmark_services.common.settings import load_settings
    from herdmark_services.local.stack import throwaway
    from herdmark_services.rehearsals.link import Link

    for number in (signal.SIGTERM, signal.SIGHUP):  # so that its servers are stopped then too
        signal.signal(number, signal.default_int_handler)
    with (
        throwaway(load_settings().programs, notes.print, teacher_share=1) as stack,
        Link(stack.settings) as link,
    ):
        stack.up()
        yield stack, link
