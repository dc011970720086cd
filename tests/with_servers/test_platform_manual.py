"""The manual's commands for the platform and the box, as written."""

from dataclasses import replace
from pathlib import Path

from manual import ROOT, commands_in
from servers import until
from streaming import PEN


def test_from_up_to_a_sighting(operator):
    """Its `down` is left to test_up, since this platform serves the other tests."""
    up, add, edge, sightings, status, _ = commands_in(ROOT / "docs/platform.md")
    [(doctor, _)] = commands_in(ROOT / "docs/edge.md")
    operator(*up)
    operator(*add)
    replace(PEN, seconds=2).record(Path("pen.mp4"))
    with Path(edge[1]).open("a") as file:
        file.write('\n[[cameras]]\nname = "pen"\nsource = "pen.mp4"\n')
    operator(doctor, edge[1])
    operator(*edge)
    until(lambda: "pen.mp4" in operator(*sightings).stdout)
    operator(*status)
