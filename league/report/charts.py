"""The report's curves, as SVG to put inside the page."""

import io
import math
from collections.abc import Sequence

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from sparring.league.ratings import Rating
from sparring.league.scores import MeanScore
from sparring.players.solved.solution import Measure

ACCENT, MUTED, RULE = "#2166ac", "#5d6673", "#e2e5ea"
MOST_MARKERS = 60


def strength_curve(
    steps: Sequence[int],
    snapshots: Sequence[Rating | MeanScore],
    anchors: Sequence[Rating | MeanScore],
    unit: str,
) -> Markup:
    axes = _curve(steps, [snapshot.figure for snapshot in snapshots], unit)
    lows, highs = [s.low for s in snapshots], [s.high for s in snapshots]
    axes.fill_between(steps, lows, highs, color=ACCENT, alpha=0.15, linewidth=0)
    _levels(axes, {anchor.name: anchor.figure for anchor in anchors})
    return _svg(axes, "strength")


def measure_curve(steps: Sequence[int], values: Sequence[float], measure: Measure) -> Markup:
    axes = _curve(steps, values, measure.title)
    _levels(axes, {"perfect": measure.perfect})
    return _svg(axes, measure.key)


def _curve(steps: Sequence[int], values: Sequence[float], label: str) -> Axes:
    axes = Figure(figsize=(10, 3.4), layout="constrained").subplots()
    marker = "o" if len(steps) <= MOST_MARKERS else ""
    axes.plot(steps, values, color=ACCENT, marker=marker, markersize=3.5, linewidth=1.6)
    axes.set_xlabel("Training steps", color=MUTED)
    axes.set_ylabel(label, color=MUTED)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.tick_params(colors=MUTED, length=0)
    axes.grid(axis="y", color=RULE)
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
    return axes


def _levels(axes: Axes, levels: dict[str, float]) -> None:
    """Dashed lines, named in the right margin. Names are nudged apart where lines are close."""
    for level in levels.values():
        axes.axhline(level, color=MUTED, linestyle=(0, (4, 3)), linewidth=0.8)
    bottom, top = axes.get_ylim()
    height = -math.inf
    for name, level in sorted(levels.items(), key=lambda item: item[1]):
        height = max(level, height + (top - bottom) / 16)
        label = name if len(name) <= 24 else f"…{name[-23:]}"
        where = axes.get_yaxis_transform()
        axes.text(1.01, height, label, transform=where, va="center", color=MUTED, parse_math=False)


def _svg(axes: Axes, name: str) -> Markup:
    figure, text = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    # Text stays text, which matplotlib escapes. The salt makes the ids the same every time.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", transparent=True, metadata=blank)
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :])
