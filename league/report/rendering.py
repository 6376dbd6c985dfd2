"""Rendering a page from its Jinja template. All text is escaped, and only our script may run."""

import base64
import functools
import hashlib
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from sparring.core.storage import write_atomically
from sparring.league.ratings.scores import readable_score


def render(template: str, path: Path, **values: Any) -> Path:
    """Fill in the template with these values, write it to `path`, and return that."""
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
    templates.filters["percent"] = percent
    templates.filters["decimals"] = lambda value: f"{value:z.3f}"
    return templates


def percent(share: float, digits: int = 0) -> str:
    """Return the share as a percentage, which reads as none or all only if it is exactly that."""
    step = 10.0 ** -(digits + 2)
    if 0 < share <= step / 2:
        return f"<{step:.{digits}%}"
    if 1 - step / 2 <= share < 1:
        return f">{1 - step:.{digits}%}"
    return f"{share:.{digits}%}"
