"""Charts over training steps or simulations, as SVG to embed in a page."""

import colorsys
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator

from sparring.league.report.sections.search_curves import LossRate

COLOURS = ("#2166ac", "#d6604d", "#1b9e77", "#8c510a", "#762a83", "#e6ab02", "#e7298a", "#35978f")
MUTED, RULE = "#5d6673", "#e2e5ea"
MAX_MARKERS = 60
MAX_LABEL_LENGTH = 15  # characters. A level with a longer name is numbered, and named in the legend
TICK_SPACING = 0.5  # inches between the labels of an axis
LOSS_TICKS = (0, 0.005, 0.01, 0.03, 0.1, 0.3, 1)
SIZES = {"wide": (10, 3.4), "narrow": (4, 3)}  # in inches. The page shows the one that fits
SMALL, MAX_TICKS = (3.4, 2.4), 6  # of a chart that stands beside others

Numbers = Sequence[float]
Points = Sequence[tuple[float, float]]


class Curve(NamedTuple):
    """A line of a chart, with an optional band around it."""

    steps: Numbers
    values: Numbers
    lows: Numbers = ()
    """The lower edge of the band, of which `highs` is the upper."""
    highs: Numbers = ()
    seed_curves: Sequence[tuple[Numbers, Numbers]] = ()
    """The steps and values of each seed's curve, if this one is their mean."""
    name: str = ""


def chart(
    label: str,
    curves: Sequence[Curve],
    levels: Mapping[str, float],
    dots: Mapping[str, Points] | None = None,
) -> Markup:
    """Draw the curves, a dashed line for each level, and sets of dots, with a legend."""
    long = (name for name in levels if len(name) > MAX_LABEL_LENGTH)
    numbers = {name: f"[{number}]" for number, name in enumerate(long, 1)}
    parts = []
    for size, inches in SIZES.items():
        axes = _axes(inches, label)
        for index, curve in enumerate(curves):
            _draw(axes, curve, _colour(index))
        for index, points in enumerate((dots or {}).values(), len(curves)):
            steps, values = zip(*points, strict=True)
            axes.scatter(steps, values, s=10, color=_colour(index), linewidths=0)
        _levels(axes, {numbers.get(name, name): level for name, level in levels.items()})
        parts.append(_framed(axes, size, label))
    names = [*(curve.name for curve in curves), *(dots or {})]
    return Markup().join(parts) + _legend(names, (f"{n} {name}" for name, n in numbers.items()))


def scatter(label: str, xs: Numbers, ys: Numbers, ticks: Sequence[str], is_log: bool) -> Markup:
    """Draw a small chart of dots. With `ticks`, an x value is the index of one of them."""
    axes = _axes(SMALL, "")
    axes.set_xlabel(label, color=MUTED, parse_math=False)
    axes.set_xscale("log" if is_log else "linear")
    axes.scatter(xs, ys, s=32, color=COLOURS[0], alpha=0.75, linewidths=0)
    if ticks:
        shown = range(0, len(ticks), math.ceil(len(ticks) / MAX_TICKS))
        names = [ticks[index][:MAX_LABEL_LENGTH] for index in shown]
        axes.set_xticks(shown, names, parse_math=False)
        axes.set_xlim(-0.5, len(ticks) - 0.5)
    elif is_log:
        low, high = axes.get_xlim()
        subs = (1,) if high / low > 300 else (1, 3) if high / low > 20 else (1, 2, 5)
        axes.xaxis.set_major_locator(LogLocator(subs=subs) if high / low > 5 else MaxNLocator(4))
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
        axes.minorticks_off()
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4))
    return _framed(axes, "small", label)


def loss_chart(curves: Mapping[str, Sequence[LossRate]]) -> Markup:
    """Draw each searcher's rate of losses to perfect play, with a legend."""
    sized = ((size, loss_axes(inches, curves, legend=False)) for size, inches in SIZES.items())
    return Markup().join(_framed(axes, size, "losses") for size, axes in sized) + _legend(curves)


def loss_axes(
    inches: tuple[float, float], curves: Mapping[str, Sequence[LossRate]], legend: bool = True
) -> Axes:
    """Plot losses by simulations, on scales that are logarithmic except near 0."""
    axes = _axes(inches, "Games lost to perfect play")
    axes.set_xlabel("Simulations a move", color=MUTED)
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    axes.set_yscale("symlog", linthresh=0.01, linscale=1)
    for index, (name, points) in enumerate(curves.items()):
        counts, rates = [p.simulations for p in points], [p.lost / p.games for p in points]
        lows, highs = zip(*(point.interval for point in points), strict=True)
        _draw(axes, Curve(counts, rates, lows, highs, name=name), _colour(index))
    played = sorted({point.simulations for points in curves.values() for point in points})
    axes.set_xticks(_spaced_ticks(axes, played))
    axes.xaxis.set_major_formatter(
        lambda count, _: EngFormatter(sep="")(count) if count else "none"
    )
    axes.set_yticks(LOSS_TICKS, [f"{100 * share:g}%" for share in LOSS_TICKS])
    axes.set_ylim(-0.001, 1.1)
    axes.minorticks_off()
    if legend:
        for text in axes.legend(axes.lines, curves, frameon=False, labelcolor=MUTED).get_texts():
            text.set_parse_math(False)
    return axes


def minutes_axes(inches: tuple[float, float], label: str, curve: Curve) -> Axes:
    """Plot a curve whose `steps` are minutes of training."""
    axes = _axes(inches, label)
    axes.set_xlabel("Minutes of training", color=MUTED)
    _draw(axes, curve, COLOURS[0])
    return axes


def _spaced_ticks(axes: Axes, ticks: Sequence[int]) -> list[int]:
    """Return the first and last of these x values, and those between whose labels have room."""
    axes.autoscale_view()
    figure = axes.get_figure(root=True)
    assert figure is not None
    inches = {tick: axes.transData.transform((tick, 0))[0] / figure.dpi for tick in ticks}
    kept = [ticks[0]]
    for tick in ticks[1:-1]:
        if inches[kept[-1]] + TICK_SPACING <= inches[tick] <= inches[ticks[-1]] - TICK_SPACING:
            kept.append(tick)
    return [*kept, ticks[-1]]


def _colour(index: int) -> str:
    """Return a colour that no other curve has. Past the palette, hues step by the golden angle."""
    if index < len(COLOURS):
        return COLOURS[index]
    return to_hex(colorsys.hls_to_rgb(0.382 * index % 1, (0.25, 0.45, 0.65)[index % 3], 0.6))


def _legend(curves: Iterable[str], levels: Iterable[str] = ()) -> Markup:
    key = Markup('<li style="--colour: {}">{}</li>')
    keys = [key.format(_colour(index), name) for index, name in enumerate(curves) if name]
    keys += map(Markup('<li class="level">{}</li>').format, levels)
    return Markup('<ul class="legend">{}</ul>').format(Markup().join(keys)) if keys else Markup()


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
    marker = "o" if len(curve.steps) <= MAX_MARKERS and not curve.seed_curves else ""
    axes.plot(curve.steps, curve.values, color=colour, marker=marker, markersize=3.5, linewidth=1.6)
    if len(curve.lows):
        axes.fill_between(curve.steps, curve.lows, curve.highs, color=colour, alpha=0.15, lw=0)
    for steps, values in curve.seed_curves:
        axes.plot(steps, values, color=colour, alpha=0.35, linewidth=0.7)


def _levels(axes: Axes, levels: Mapping[str, float]) -> None:
    """Draw dashed lines, and name them in the right margin, nudged apart where they are close."""
    for level in levels.values():
        axes.axhline(level, color=MUTED, linestyle=(0, (4, 3)), linewidth=0.8)
    bottom, top = axes.get_ylim()
    height = -math.inf
    for name, level in sorted(levels.items(), key=lambda item: item[1]):
        height = max(level, height + (top - bottom) / 16)
        where = axes.get_yaxis_transform()
        axes.text(1.01, height, name, transform=where, va="center", color=MUTED, parse_math=False)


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
