"""What the tools' HTML pages share: templates, and `theme.css`."""

from __future__ import annotations

import os

_FOLDER = os.path.dirname(__file__)


def asset(name: str) -> str:
    with open(os.path.join(_FOLDER, name), encoding="utf-8") as file:
        return file.read()


def render(template: str, **values: object) -> str:
    """`template` is a path under this folder. In it, `asset(NAME)` gives a file as it is."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined
    from markupsafe import Markup

    environment = Environment(
        loader=FileSystemLoader(_FOLDER), autoescape=True, undefined=StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(asset=lambda x: Markup(asset(x)), **values)
