"""Terminal output of the commands. Results go to stdout; progress and errors go to stderr."""

import contextlib
import io
import json
import os
import shlex
import shutil
import signal
import sys
import textwrap
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:
    from sparring.core.notebook import Shown
    from sparring.league import Sprt, Standings, TournamentResult
    from sparring.trainers import ExploitResult, SeedsResult, SweepResult, TrainResult

INTERRUPTED = 130  # the exit status
PLAIN_SECONDS = 5.0  # between progress lines, where stderr is not a terminal
QUIET_SECONDS = 15.0  # of silence in such a log, before a line says that work goes on
MAX_LOS = 0.999  # a likelihood of superiority is never shown as a certainty
MAX_TRIALS = 20  # that are listed
STDOUT, STDERR = 1, 2
STOPPED = "Stopped and saved. To carry on, repeat the command with --resume and no --time."


class ProgressLine:
    """A line that redraws itself on a terminal, and repeats now and then in a log."""

    def __init__(self, display: progress.Progress, text: str) -> None:
        self._display = display
        self._task = display.add_task(text, total=None)
        self._printed = -PLAIN_SECONDS
        self._began = time.monotonic()

    def show(self, progress: "Shown") -> None:
        """Show the progress of a run or a sweep."""
        self._show(str(progress), progress.done)

    def games(self, played: int, total: int, sprt: "Sprt | None" = None) -> None:
        """Show the progress of a match or a tournament, with the LLR of its SPRT if it has one."""
        if sprt is None:
            self._show(f"{played:,} of {total:,} games", played / total)
            return
        low, high = sprt.bounds
        text = f"{played:,} games  LLR {sprt.llr:.2f} ({low:.2f}, {high:.2f})"
        self._show(text, max(played / total, sprt.llr / low, sprt.llr / high))

    def heartbeat(self, finished: threading.Event) -> None:
        """Until `finished`, print a line after each long silence, less and less often."""
        seconds = QUIET_SECONDS
        while not finished.wait(seconds):
            if (now := time.monotonic()) - self._printed < seconds:
                seconds = QUIET_SECONDS
                continue
            text, seconds = self._display.tasks[0].description, 2 * seconds
            print(f"Still working after {now - self._began:,.0f} s: {text}", file=sys.stderr)

    def _show(self, text: str, done: float) -> None:
        self._display.update(self._task, description=text, completed=done, total=1)
        if self._display.disable and time.monotonic() - self._printed >= PLAIN_SECONDS:
            self._printed = time.monotonic()
            print(text, file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress_line(text: str) -> Iterator[ProgressLine]:
    """Show progress during an `interruptible` block, whose prints go to stderr.

    That keeps stdout for the result.
    """
    console = Console(stderr=True)
    display = progress.Progress(
        progress.BarColumn(16),
        progress.TextColumn("{task.description}", markup=False),
        progress.TextColumn("({task.elapsed:,.0f} s)", style="dim"),
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_interactive,
    )
    line, finished = ProgressLine(display, text), threading.Event()
    if display.disable:
        threading.Thread(target=line.heartbeat, args=[finished], daemon=True).start()
    try:
        with interruptible(), contextlib.redirect_stdout(sys.stderr), display:
            yield line
    finally:
        finished.set()


def reserve_stdout() -> None:
    """Keep stdout for `sys.stdout`. What a C library or a child process prints goes to stderr."""
    if isinstance(original := sys.stdout, io.TextIOWrapper) and original is sys.__stdout__:
        original.flush()
        # Not every locale can show every name.
        sys.stdout = os.fdopen(os.dup(STDOUT), "w", 1, original.encoding, "backslashreplace")
        os.dup2(STDERR, STDOUT)


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """End the block on Ctrl-C or SIGTERM alike, print what was kept, and exit with 130."""
    original = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt as stop:
        print("Stopped.", *getattr(stop, "__notes__", ()), file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, original)


def print_json(values: Mapping[str, Any]) -> None:
    print(json.dumps(values, default=str, allow_nan=False))


def print_error(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)


def print_values(values: Mapping[str, Any], as_json: bool = False) -> None:
    """Print a line for each value, and below them any sentences that are under "notes"."""
    if as_json:
        print_json(values)
        return
    width = max(map(len, values))
    for key, value in values.items():
        if key != "notes":
            print(f"{key.replace('_', ' '):<{width}}  {_format_value(value)}")
    for note in values.get("notes", ()):
        print(note)


def print_check(found: Mapping[str, Any]) -> None:
    """Print what a game's trial showed, and a line for each feature."""
    games, speed = found["games"], found["steps_per_second"]
    endings = (f"{name} {count / games:.1%}" for name, count in found["endings"].items())
    lines = {
        **{key: found[key] for key in ("game", "seats", "actions")},
        "trial_games": f"{games:,}, {'with faults' if found['faults'] else 'without a fault'}",
        "steps": f"{found['steps'] / games:,.1f} a game, and at most {found['longest_game']:,}",
        "endings": ", ".join(endings),
        "mean_returns": ", ".join(f"{mean:,.3f}" for mean in found["mean_returns"]),
        **({"speed": f"{speed:,.0f} random steps a second, on one core"} if speed else {}),
    }
    print_values(lines | {"notes": found["notes"]})
    width = max((len(feature["name"]) for feature in found["features"]), default=0)
    print(end="\n" * bool(width))
    for feature in found["features"]:
        start = f"{'yes' if feature['works'] else 'no':<3}  {feature['name']:<{width}}  "
        detail = feature["detail"].replace(found["game"], Path(found["game"]).name)
        columns = max(shutil.get_terminal_size().columns - len(start), 30)
        print((start + f"\n{' ' * len(start)}".join(textwrap.wrap(detail, columns))).rstrip())


def print_training(result: "TrainResult | SeedsResult", home: Path | None) -> None:
    """Print the summary of each run, and where its report and its metrics are."""
    if result.interrupted:
        print(STOPPED)
    print_verdict(result.verdict)
    runs = getattr(result, "runs", [result])
    for run in runs:
        label, strength = _format_strength(run.elo, run.mean_score)
        if run.low != run.high:
            low, high = (
                _format_strength(None if run.elo is None else end, end)[1]
                for end in (run.low, run.high)
            )
            strength += f" (95% interval: {low} to {high})"
        strengths = {label: strength}
        if run.mean_return is not None:
            mean, low, high = (
                _format_strength(None, v)[1]
                for v in (run.mean_return, run.return_low, run.return_high)
            )
            returns = f"{mean} against the anchors (95% interval: {low} to {high})"
            strengths = {"mean return": returns, label: strength}
        values = {
            "run": run.run_id,
            "steps": f"{run.steps:,} in {run.seconds:,.0f} s, {run.steps_per_second:,.0f} steps/s",
            "snapshots": run.snapshots,
            **strengths,
            **run.measures,
            **({"bottleneck": run.bottleneck} if run.bottleneck else {}),
            "notes": run.notes,
        }
        if run is not runs[-1]:
            print_values(values)
            print()
    print_values(values | {"report": result.report, "MLflow": _mlflow(runs[0].report, home)})


def print_attack(result: "ExploitResult", home: Path | None) -> None:
    """Print what a best response has found, and where its report and its metrics are."""
    if result.interrupted:
        print(STOPPED)
    print_verdict(result.verdict)
    interval = f"95% interval: {result.low:.4f} to {result.high:.4f}"
    values = {
        "lower bound": f"{result.lower_bound:.4f} ({interval})",
        "attacker": result.attacker,
        "steps": f"{result.steps:,} in {result.seconds:,.0f} s",
        "notes": result.notes,
    }
    print_values(values | {"report": result.report, "MLflow": _mlflow(result.report, home)})


def print_sweep(result: "SweepResult", home: Path | None) -> None:
    """Print the verdict, the best trials and the controls, and where the rest is."""
    from sparring.league.ratings.scores import readable_score
    from sparring.league.sweeps.space import written

    if result.interrupted:
        print("Stopped and saved. To carry on, repeat the command with --resume.")
    print_verdict(result.verdict, end="\n")
    columns = Column("Run", no_wrap=True), Column("Score", justify="right", no_wrap=True)
    table = Table(*columns, Column("Status", no_wrap=True), box=box.SIMPLE_HEAD)
    table.add_column("Settings", overflow="fold")
    for run in [*result.trials[:MAX_TRIALS], *result.controls]:
        score = "" if run["score"] is None else readable_score(run["score"])
        settings = " ".join(f"{key}={written(value)}" for key, value in run["overrides"].items())
        table.add_row(run["run_id"], score, run["status"], settings or "unchanged")
    _print_unfolded(table)
    values = {"score": result.yardstick, **({"config": result.config} if result.config else {})}
    values |= {"report": result.report, "MLflow": _mlflow(result.report, home)}
    print_values(values | {"notes": result.notes})


def print_verdict(verdict: str, end: str = "\n\n") -> None:
    """Print a verdict as a paragraph, which only a terminal gets folded."""
    console = _console()
    console.print(verdict, end=end, soft_wrap=not console.is_terminal)


def print_standings(standings: "Standings[Any]") -> None:
    """Print the verdict, the table of the standings, and the notes on it."""
    print_verdict(standings.verdict, end="\n")
    rows = [_standings_cells(standings, player) for player in standings.players]
    titles = [title for title in rows[0] if any(row[title] for row in rows) or title == "LOS"]
    numbers = [Column(title, justify="right", no_wrap=True) for title in titles]
    name = Column("Player", overflow="fold")
    table = Table("#", name, *numbers, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
    for rank, (player, row) in enumerate(zip(standings.players, rows, strict=True), 1):
        table.add_row(str(rank), player.name, *(row[title] for title in titles))
    _print_unfolded(table)
    if advantage := standings.first_mover:
        elo, low, high = (
            str(round(value)) for value in (advantage.elo, advantage.low, advantage.high)
        )
        print(f"Moving first is worth {elo} Elo ({low} to {high}).")
    for cycle in standings.cycles:
        print(f"A cycle: {cycle}.")
    for note in standings.notes:
        if note not in standings.verdict:  # an SPRT's result is in both
            print(note)


def _standings_cells(standings: "Standings[Any]", player: Any) -> dict[str, str]:
    """Return the texts of one player's row, by their columns' titles."""
    from sparring.league.ratings.scores import readable_score
    from sparring.league.ratings.standings import strength_of
    from sparring.league.report.rendering import percent

    ranked_by, by_elo = standings.ranked_by, standings.ranked_by == "elo"
    values = strength_of(player)
    strength, low, high = (str(round(v)) if by_elo else readable_score(v) for v in values)
    interval = "no interval" if values.low == values.high else f"{low} to {high}"
    cells = {
        "Elo" if by_elo else ranked_by.replace("_", " ").capitalize(): strength,
        "95% interval": "fixed" if by_elo and player.name in standings.anchors else interval,
    }
    if ranked_by == "mean_score":
        return cells | {"Games": f"{player.games:,}"}
    nash, mean = player.nash_average, player.mean_return
    cells["LOS"] = "" if player.los is None else percent(min(player.los, MAX_LOS))
    cells["Nash"] = "" if nash is None else percent(nash) if by_elo else readable_score(nash)
    if by_elo:
        cells["Mean return"] = "" if mean is None else readable_score(mean)
    else:
        cells["Elo"] = str(round(player.elo))
    if mistakes := getattr(standings, "mistakes_per_game", None):
        cells["Mistakes"] = f"{mistakes[player.name]:.3f}"
    return cells | {"W/D/L": f"{player.wins}/{player.draws}/{player.losses}"}


def print_tournament(result: "TournamentResult") -> None:
    print_standings(result)
    values = {
        "games": f"{result.games:,}, of which {result.distinct_games:,} distinct",
        "report": result.report,
    }
    if result.exports:
        values["beside it"] = ", ".join(path.name for path in result.exports)
    print_values(values)


def print_catalogue(sections: Mapping[str, Mapping[str, str]]) -> None:
    table = Table(Column(style="bold"), Column(overflow="fold"), "", box=None, show_header=False)
    for section, entries in sections.items():
        for index, (name, summary) in enumerate(entries.items() or [("none yet", "")]):
            table.add_row("" if index else section, name, summary)
    _console().print(table)


def print_jobs(rows: Sequence[Mapping[str, str]]) -> None:
    columns = [Column(title, no_wrap=True) for title in ("Job", "Status", "Started")]
    table = Table(*columns, Column("Command", overflow="fold"), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row.values())
    _console().print(table if rows else "The cluster has no jobs of Sparring's.")


def _print_unfolded(table: Table) -> None:
    console = _console()
    if not console.is_terminal:
        console.width = 10_000  # so that a name in a file or a pipe is never folded
    console.print(table)


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)  # names stay text


def _format_strength(elo: float | None, mean_score: float | None) -> tuple[str, str]:
    """Return the label and the text of the Elo, or else of the mean score."""
    from sparring.league.ratings.scores import readable_score

    return ("score", readable_score(mean_score or 0)) if elo is None else ("Elo", str(round(elo)))


def _format_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} x{count:,}" for key, count in value.items())
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) < 100 else f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _mlflow(report: Path, home: Path | None) -> str:
    """Return where the metrics of the run with that report are, and how to open them."""
    from sparring.core.user_code.job_files import in_job
    from sparring.infra.tracking.client import is_server, tracking_uri, without_password

    shown = without_password(uri := tracking_uri(report.parent.parent))
    command = shlex.join(["sparring", "ui", *(["--home", str(home)] if home else [])])
    return shown if is_server(uri) or in_job() else f"{shown} (open it with `{command}`)"
