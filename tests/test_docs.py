"""The manual's commands and links."""

import re
import subprocess
import sys

import pytest
import typer

from herdmark_services.cli.app import app
from herdmark_services.common.settings import Settings
from manual import PAGES, ROOT, commands_in

COMMAND = typer.main.get_command(app)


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


def test_help_loads_nothing_heavy():
    code = "import sys, herdmark_services.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "torch", "sqlalchemy", "ray", "kafka"} & set(loaded.split())
