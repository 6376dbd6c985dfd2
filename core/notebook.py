"""Showing progress and reports in a Jupyter notebook. Outside one, nothing is shown."""

import html
import logging
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

REDRAW_SECONDS = 0.25
FRAME_STYLE = "width: 100%; height: 44rem; border: 1px solid #ccc; resize: vertical"


class Shown(Protocol):
    """Progress, whose text is its `str`."""

    @property
    def done(self) -> float: ...


class ShownAsReport:
    """A result that a notebook shows as its report, if it has one."""

    def _repr_html_(self) -> str | None:
        report: Path | None = getattr(self, "report", None)
        if not (report and report.exists()):
            return None
        # A frame keeps the page's styles and script apart from the notebook's.
        page = html.escape(report.read_text("utf-8"))
        return f'<iframe sandbox="allow-scripts" style="{FRAME_STYLE}" srcdoc="{page}"></iframe>'


def in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def progress_display() -> Callable[[Shown], None]:
    """Return a function that keeps one line of the cell's output up to date."""
    if not in_notebook():
        return lambda _: None
    from IPython.display import display

    handle: Any = None
    next_redraw = 0.0

    def show(progress: Shown) -> None:
        nonlocal handle, next_redraw
        if time.monotonic() < next_redraw and progress.done < 1:
            return
        next_redraw, text = time.monotonic() + REDRAW_SECONDS, str(progress)
        bar = f'<progress value="{progress.done:.3f}"></progress>'
        forms = {"text/plain": text, "text/html": f"{bar} <code>{html.escape(text)}</code>"}
        if handle:
            handle.update(forms, raw=True)
        else:
            handle = display(forms, raw=True, display_id=True)

    return show


if in_notebook():  # where Ray and tqdm would ask for ipywidgets, which nothing here needs
    warnings.filterwarnings("ignore", "IProgress not found")
    logging.getLogger("ray.widgets.util").setLevel(logging.WARNING)
