"""What the commands print. Results go to stdout; progress and errors go to stderr."""

import contextlib
import json
import shlex
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:
    from sparring.league import Sprt, Standings, TournamentResult
    from sparring.trainers import Progress, SeedsResult, TrainResult

INTERRUPTED = 130  # the exit status
PLAIN_SECONDS = 5.0  # between progress lines, where stderr is not a terminal


class ProgressLine:
    """A line that redraws itself on a terminal, and repeats now and then in a log."""

    def __init__(self, display: progress.Progress, text: str) -> None:
        self._display = display
        self._task = display.add_task(text, total=None)
        self._printed = -PLAIN_SECONDS

    def training(self, now: "Progress") -> None:
        minutes, seconds = divmod(round(now.seconds_left), 60)
        speed = f"{now.steps_per_second:,.0f} steps/s"
        left = f"{minutes}:{seconds:02} left"
        label, figure = _strength(now.elo, now.mean_score)
        text = f"{now.steps:,} steps  {speed}  {label} {figure}  {left}"
        self._show(text, now.done)

    def games(self, played: int, total: int, sprt: "Sprt | None" = None) -> None:
        if sprt is None:
            self._show(f"{played:,} of {total:,} games", played / total)
            return
        low, high = sprt.bounds
        text = f"{played:,} games  LLR {sprt.llr:.2f} ({low:.2f}, {high:.2f})"
        self._show(text, max(played / total, sprt.llr / low, sprt.llr / high))

    def _show(self, text: str, done: float) -> None:
        self._display.update(self._task, description=text, completed=done, total=1)
        if self._display.disable and time.monotonic() - self._printed >= PLAIN_SECONDS:
            self._printed = time.monotonic()
            print(text, file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress_line(text: str) -> Iterator[ProgressLine]:
    """A `stoppable` block, in which prints go to stderr. That keeps stdout for the result."""
    console = Console(stderr=True)
    display = progress.Progress(
        progress.BarColumn(16),
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_interactive,
    )
    with stoppable(), contextlib.redirect_stdout(sys.stderr), display:
        yield ProgressLine(display, text)


@contextlib.contextmanager
def stoppable() -> Iterator[None]:
    """Ctrl-C and SIGTERM alike end the block in good order, and say what was kept."""
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt as stop:
        print("Stopped.", *getattr(stop, "__notes__", ()), file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, usual)


def print_json(values: Mapping[str, Any]) -> None:
    print(json.dumps(values, default=str, allow_nan=False))


def print_error(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)


def print_figures(figures: Mapping[str, Any], as_json: bool = False) -> None:
    if as_json:
        print_json(figures)
        return
    width = max(map(len, figures))
    for key, value in figures.items():
        print(f"{key.replace('_', ' '):<{width}}  {_readable(value)}")


def print_training(result: "TrainResult | SeedsResult", home: Path | None) -> None:
    from sparring.envs.shipped import in_job
    from sparring.infra.tracking import is_server, tracking_uri, without_password

    if result.interrupted:
        print("Stopped and saved. To carry on, repeat the command with --resume and no --time.")
    runs = getattr(result, "runs", [result])
    for run in runs:
        label, figure = _strength(run.elo, run.mean_score)
        figures = {
            "run": run.run_id,
            "steps": f"{run.steps:,} in {run.seconds:,.0f} s, {run.steps_per_second:,.0f} steps/s",
            "snapshots": run.snapshots,
            label: figure,
            **run.measures,
        }
        if run is not runs[-1]:
            print_figures(figures)
            print()
    mlflow = without_password(uri := tracking_uri(runs[0].report.parent.parent))
    if not (is_server(uri) or in_job()):
        mlflow += f" (open it with `{_ui_command(home)}`)"
    print_figures(figures | {"report": result.report, "MLflow": mlflow})


def print_standings(standings: "Standings[Any]") -> None:
    from sparring.league.ratings.scores import MeanScore, readable_score

    solo = isinstance(standings.players[0], MeanScore)
    titles = ["Mean score", "95% interval"] if solo else ["Elo", "95% interval", "LOS", "Nash"]
    mistakes = getattr(standings, "mistakes_per_game", None)
    titles += ["Mistakes"] if mistakes else []
    numbers = [Column(title, justify="right", no_wrap=True) for title in (*titles, "W/D/L")]
    name = Column("Player", overflow="fold")
    table = Table("#", name, *numbers, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
    for rank, player in enumerate(standings.players, 1):
        figure, low, high = (
            readable_score(value) if solo else str(round(value))
            for value in (player.figure, player.low, player.high)
        )
        shares = () if solo else (player.los, player.nash_average)
        table.add_row(
            str(rank),
            player.name,
            figure,
            "fixed" if player.name in standings.anchors else f"{low} to {high}",
            *("" if share is None else f"{share:.0%}" for share in shares),
            *([f"{mistakes[player.name]:.3f}"] if mistakes else []),
            f"{player.wins}/{player.draws}/{player.losses}",
        )
    console = _console()
    if not console.is_terminal:
        console.width = 10_000  # so that a name in a file or a pipe is never folded
    console.print(table)
    if edge := standings.first_mover:
        elo, low, high = (str(round(value)) for value in (edge.elo, edge.low, edge.high))
        print(f"Moving first is worth {elo} Elo ({low} to {high}).")
    for cycle in standings.cycles:
        print(f"A cycle: {cycle}.")
    for note in standings.notes:
        print(note)


def print_tournament(result: "TournamentResult") -> None:
    print_standings(result)
    figures = {
        "games": f"{result.games:,}, of which {result.distinct_games:,} distinct",
        "report": result.report,
    }
    if result.exports:
        figures["beside it"] = ", ".join(path.name for path in result.exports)
    print_figures(figures)


def print_catalogue(sections: Mapping[str, Mapping[str, str]]) -> None:
    table = Table(Column(style="bold"), Column(overflow="fold"), "", box=None, show_header=False)
    for section, entries in sections.items():
        for place, (name, summary) in enumerate(entries.items() or [("none yet", "")]):
            table.add_row("" if place else section, name, summary)
    _console().print(table)


def print_jobs(rows: Sequence[Mapping[str, str]]) -> None:
    columns = [Column(title, no_wrap=True) for title in ("Job", "Status", "Started")]
    table = Table(*columns, Column("Command", overflow="fold"), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row.values())
    _console().print(table if rows else "The cluster has no jobs of Sparring's.")


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)  # names stay text


def _strength(elo: float | None, mean_score: float | None) -> tuple[str, str]:
    from sparring.league.ratings.scores import readable_score

    return ("score", readable_score(mean_score or 0)) if elo is None else ("Elo", str(round(elo)))


def _readable(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} x{count:,}" for key, count in value.items())
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) < 100 else f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _ui_command(home: Path | None) -> str:
    return shlex.join(["sparring", "ui", *(["--home", str(home)] if home else [])])
