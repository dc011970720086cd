"""The manual's commands and links."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from herdmark.weights import default_weights
from herdmark_services.cli.app import app
from herdmark_services.common.settings import Settings
from scripted import herd
from streaming import PEN

ROOT, COMMAND = Path(__file__).parents[1], typer.main.get_command(app)
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def commands_in(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S))
    return [shlex.split(line, comments=True) for line in re.findall(r"^(?:\S*/)?herdmark (.+)", blocks, re.M)]


def names_under(command):
    for name, part in getattr(command, "commands", {}).items():
        yield from [f"{name} {inner}" for inner in names_under(part)] or [name]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_is_one_that_herdmark_takes_and_every_link_leads_somewhere(page):
    for words in commands_in(page):
        command = COMMAND
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("herdmark", words)
    for file, part in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if part:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.M)
            assert part in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_and_setting_is_in_the_manual():
    reference, manual = (ROOT / "docs/commands.md").read_text(), "".join(page.read_text() for page in PAGES)
    assert [name for name in names_under(COMMAND) if f"`{name}`" not in reference] == []
    assert [
        name for name in Settings.model_fields if name.upper().removeprefix("MONTHLY_") not in manual
    ] == []


def test_the_first_hour_can_be_followed(herdmark, farm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PEN.record(tmp_path / "pen.mp4")
    Path("herd.csv").write_text("ID,PEN\n1042,3\n")
    with farm.writing() as books:
        books.row.models = farm.models | {"segment": farm.objects.put("models", default_weights("student"))}
    for words in commands_in(ROOT / "docs/first-hour.md"):
        if words[0] != "console":  # The browser's test starts that.
            herdmark(*words, typed="y\n")
    assert herd(farm) == ["1042", "P-0002", "P-0003"]


def test_help_loads_nothing_heavy():
    code = "import sys, herdmark_services.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "torch", "sqlalchemy", "ray", "kafka"} & set(loaded.split())
