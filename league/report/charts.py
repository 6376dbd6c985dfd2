"""Curves over training steps or simulations, as SVG to put inside a page."""

import io
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from sparring.league.report.search_curves import Point

COLOURS = ("#2166ac", "#d6604d", "#1b9e77", "#8c510a", "#762a83", "#e6ab02", "#e7298a", "#35978f")
MUTED, RULE = "#5d6673", "#e2e5ea"
MOST_MARKERS = 60
SHARES = (0, 0.005, 0.01, 0.03, 0.1, 0.3, 1)
SIZES = {"wide": (10, 3.4), "narrow": (4, 3)}  # in inches. The page shows the one that fits

Numbers = Sequence[float]
Points = Sequence[tuple[float, float]]


class Curve(NamedTuple):
    steps: Numbers
    values: Numbers
    lows: Numbers = ()
    """With `highs`, its band."""
    highs: Numbers = ()
    strands: Sequence[tuple[Numbers, Numbers]] = ()
    """The steps and values of the curves that it is the mean of."""
    name: str = ""


def chart(
    label: str,
    curves: Sequence[Curve],
    levels: Mapping[str, float],
    dots: Mapping[str, Points] | None = None,
) -> Markup:
    """The curves, a dashed line for each level, and sets of dots. Those with names get a legend."""
    names = [*(curve.name for curve in curves), *(dots or {})]
    colours = dict(zip(range(len(names)), itertools.cycle(COLOURS), strict=False))
    parts = []
    for size, inches in SIZES.items():
        axes = _axes(inches, label)
        for place, curve in enumerate(curves):
            _draw(axes, curve, colours[place])
        for place, points in enumerate((dots or {}).values(), len(curves)):
            steps, values = zip(*points, strict=True)
            axes.scatter(steps, values, s=10, color=colours[place], linewidths=0)
        _levels(axes, levels, longest=round(2.4 * inches[0]) + 3)
        parts.append(_framed(axes, size, label))
    key = Markup('<li style="--colour: {}">{}</li>')
    if keys := [key.format(colours[place], name) for place, name in enumerate(names) if name]:
        parts.append(Markup('<ul class="legend">{}</ul>').format(Markup().join(keys)))
    return Markup().join(parts)


def loss_chart(curves: Mapping[str, Sequence[Point]]) -> Markup:
    sized = SIZES.items()
    return Markup().join(_framed(loss_axes(inches, curves), s, "losses") for s, inches in sized)


def loss_axes(inches: tuple[float, float], curves: Mapping[str, Sequence[Point]]) -> Axes:
    """Both scales are logarithmic but near 0, where a network alone and a clean record lie."""
    axes = _axes(inches, "Games lost to perfect play")
    axes.set_xlabel("Simulations a move", color=MUTED)
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    axes.set_yscale("symlog", linthresh=0.01, linscale=1)
    for (name, points), colour in zip(curves.items(), itertools.cycle(COLOURS)):
        counts, rates = [p.simulations for p in points], [p.lost / p.games for p in points]
        lows, highs = zip(*(point.interval for point in points), strict=True)
        _draw(axes, Curve(counts, rates, lows, highs, name=name), colour)
    axes.xaxis.set_major_formatter(
        lambda count, _: EngFormatter(sep="")(count) if count else "none"
    )
    axes.set_yticks(SHARES, [f"{100 * share:g}%" for share in SHARES])
    axes.set_ylim(-0.001, 1.1)
    axes.minorticks_off()
    for text in axes.legend(axes.lines, curves, frameon=False, labelcolor=MUTED).get_texts():
        text.set_parse_math(False)
    return axes


def minutes_axes(inches: tuple[float, float], label: str, curve: Curve) -> Axes:
    """Of a curve whose `steps` are minutes."""
    axes = _axes(inches, label)
    axes.set_xlabel("Minutes of training", color=MUTED)
    _draw(axes, curve, COLOURS[0])
    return axes


def _axes(inches: tuple[float, float], label: str) -> Axes:
    axes = Figure(figsize=inches, layout="constrained").subplots()
    axes.set_xlabel("Training steps", color=MUTED)
    axes.set_ylabel(label, color=MUTED)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_major_locator(MaxNLocator(round(inches[0]), steps=[1, 2, 5, 10], integer=True))
    axes.tick_params(colors=MUTED, length=0)
    axes.grid(axis="y", color=RULE)
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
    return axes


def _draw(axes: Axes, curve: Curve, colour: str) -> None:
    marker = "o" if len(curve.steps) <= MOST_MARKERS and not curve.strands else ""
    axes.plot(curve.steps, curve.values, color=colour, marker=marker, markersize=3.5, linewidth=1.6)
    if len(curve.lows):
        axes.fill_between(curve.steps, curve.lows, curve.highs, color=colour, alpha=0.15, lw=0)
    for steps, values in curve.strands:
        axes.plot(steps, values, color=colour, alpha=0.35, linewidth=0.7)


def _levels(axes: Axes, levels: Mapping[str, float], longest: int) -> None:
    """Dashed lines, named in the right margin. Names are nudged apart where lines are close."""
    for level in levels.values():
        axes.axhline(level, color=MUTED, linestyle=(0, (4, 3)), linewidth=0.8)
    bottom, top = axes.get_ylim()
    height = -math.inf
    for name, level in sorted(levels.items(), key=lambda item: item[1]):
        height = max(level, height + (top - bottom) / 16)
        label = name if len(name) <= longest else f"…{name[1 - longest :]}"
        where = axes.get_yaxis_transform()
        axes.text(1.01, height, label, transform=where, va="center", color=MUTED, parse_math=False)


def _framed(axes: Axes, size: str, label: str) -> Markup:
    return Markup('<div class="chart {}">{}</div>').format(size, _svg(axes, label + size))


def _svg(axes: Axes, salt: str) -> Markup:
    figure, text = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    # Text stays text, which matplotlib escapes. The salt makes the ids the same every time.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": salt}):
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", transparent=True, metadata=blank)
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :])
