"""Filling in a page. All text is escaped, and no script may run but our own."""

import base64
import functools
import hashlib
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from sparring.league.ratings.scores import readable_score
from sparring.players.storage import write_atomically


def render(template: str, path: Path, **values: Any) -> Path:
    script = resources.files(__package__).joinpath("templates/report.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    html = (
        _templates().get_template(template).render(script=Markup(script), digest=digest, **values)
    )
    write_atomically(path, html.encode())
    return path


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["number"] = lambda value: f"{round(value):,}"
    templates.filters["score"] = readable_score
    templates.filters["percent"] = lambda share, digits=0: f"{share:.{digits}%}"
    return templates
