"""HTML pages that need no other file."""

import base64
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from herdmark.report.drawing import colour_of


def page(template: str, filters: dict[str, Callable[..., Any]] | None = None, **values: Any) -> str:
    loader = PackageLoader("herdmark.report", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["jpeg"] = lambda data: "data:image/jpeg;base64," + base64.b64encode(data).decode()
    environment.filters["colour"] = lambda animal: "#{:02x}{:02x}{:02x}".format(*colour_of(animal))
    environment.filters |= filters or {}
    return environment.get_template(template).render(values)
