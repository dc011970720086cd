"""herdmark drill and herdmark platform-demo. Each has a platform of its own, and leaves the user's alone."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli.terminal import notes, print_records, print_table, progress

if TYPE_CHECKING:
    from herdmark_services.local.link import Link
    from herdmark_services.local.stack import Stack

DEMO_SECONDS = 20


def drill(
    name: Annotated[str | None, typer.Argument(help="One scenario, such as kafka. By default, all.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Kill each part of a throwaway platform while frames stream, and count what is lost."""
    from herdmark_services.local import drill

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
    from collections import Counter

    import numpy as np

    from herdmark.herd.sightings import counted_streams, sightings_in
    from herdmark.sim.clip import Clip, herd_of
    from herdmark.vision.hub import DETECTOR, SEGMENTER, fetched
    from herdmark_services.common.edge_file import Camera
    from herdmark_services.local.rehearsal import Box, add_farm, announced

    for model in (DETECTOR, SEGMENTER):
        fetched(*model)
    rows = []
    with _platform() as (stack, _), ExitStack() as boxes:
        farms = []
        for seed, (name, cows) in enumerate({"hilltop": "abcd", "riverside": "abc"}.items()):
            notes.print(f"Adding {name}, and filming its {len(cows)} simulated cows.")
            video, herd = (
                stack.settings.home / f"{name}.mp4",
                herd_of(list(cows), np.random.default_rng(seed)),
            )
            Clip(herd, DEMO_SECONDS, seed, farm=seed, fps=1).record(video)
            farm, edge = add_farm(stack.settings, name, sketch=False)
            edge.cameras = [Camera(name="pen", source=str(video))]
            boxes.enter_context(Box(stack.settings, edge).running())
            farms.append((farm, edge, len(cows)))
        with progress() as bars:
            for farm, edge, count in farms:
                task, position, moved_at = bars.add_task(farm.name, total=DEMO_SECONDS), -1, time.monotonic()
                while True:
                    with farm.reading() as books:
                        stream = next(iter(counted_streams(books)), None)
                        if stream and stream.close_after is None:
                            names = Counter(sighting.animal for sighting in sightings_in(books, stream))
                            break
                    if stream and stream.position > position:
                        position, moved_at = stream.position, time.monotonic()
                    elif time.monotonic() > moved_at + 300:
                        raise HerdmarkError(f"{farm.name}: its frames have stopped arriving")
                    bars.update(task, completed=position + 1)
                    time.sleep(1)
                bars.update(task, completed=DEMO_SECONDS)
                version = farm.shelf.current()
                rows.append(
                    (
                        farm.name,
                        count,
                        len(names.keys() - {None}),
                        names.total(),
                        names.total() - names[None],
                        len(announced(edge)),
                        version and version.number,
                    )
                )
    print("Edge → Kafka → ingest → Ray Serve → PostgreSQL, MinIO, Redis and Kafka (simulated):")
    print_table(("Farm", "Cows", "Identities", "Sightings", "Named", "Events", "Gallery version"), rows)
    print("For a platform that stays: herdmark up")


@contextmanager
def _platform() -> Iterator[tuple["Stack", "Link"]]:
    from herdmark_services.common.settings import load_settings
    from herdmark_services.local.link import Link
    from herdmark_services.local.stack import throwaway

    for number in (signal.SIGTERM, signal.SIGHUP):  # so that its servers are stopped then too
        signal.signal(number, signal.default_int_handler)
    with throwaway(load_settings().programs, notes.print) as stack, Link(stack.settings) as link:
        stack.up()
        yield stack, link
