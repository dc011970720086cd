"""The manual's pages, and the commands in them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def shell_of(page):
    return "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S))


def commands_in(page):
    lines = re.findall(r"^(?:\S*/)?herdmark (.+)", shell_of(page), re.M)
    return [shlex.split(line, comments=True) for line in lines]
