"""What a sweep shows, in sentences, and what a reader must know before trusting them."""

from collections.abc import Iterator, Sequence

from sparring.league.ratings.notes import MAX_NAMES, join_names
from sparring.league.ratings.scores import readable_score
from sparring.league.sweeps.importance import Importance
from sparring.league.sweeps.record import SweepRecord, Trial
from sparring.league.sweeps.space import written

FIGURES = {"elo": "Elo", "mean_return": "mean return", "mean_score": "mean score"}


def verdict(record: SweepRecord, importances: Sequence[Importance]) -> Iterator[str]:
    count, ended, winner = len(record.trials), record.ended_trials, record.winner
    if not record.is_finished:
        yield f"This sweep is unfinished: {ended:,} of its {count:,} trials have ended."
        return
    if winner is None:
        yield f"None of the {count:,} trials trained to the end, so there is no winner."
        return
    changes = ", ".join(f"{key}={written(value)}" for key, value in winner.last_overrides.items())
    verb = "ended with" if record.design.scheduler == "pbt" else "has"
    yield f"{winner.run_id} is the best of {count:,} trials. It {verb} {changes}."
    yield from _against_the_controls(record, winner)
    yield _what_mattered(importances)


def notes(record: SweepRecord) -> Iterator[str]:
    causes: dict[str, list[str]] = {}
    for run in record.runs:
        for note in [f"failed: {run.error}"] if run.error else run.notes:
            causes.setdefault(note, []).append(run.run_id)
    for note, names in sorted(causes.items(), key=lambda item: -len(item[1]))[: 2 * MAX_NAMES]:
        separator = " " if note.startswith("failed: ") else ": "
        is_general = len(names) == len(record.runs) and separator != " "
        yield note if is_general else f"{join_names(names)}{separator}{note}"
    yield from (f"In the final: {note}" for note in record.final_notes if note not in causes)
    if record.winner:
        yield (
            "Each trial is one seed, and the best of many owes some of its lead to luck. To check "
            "it, train best.yaml with --seeds 3 and another --seed."
        )


def _against_the_controls(record: SweepRecord, winner: Trial) -> Iterator[str]:
    controls = [run for run in record.controls if run.status == "finished"]
    rows = {row.run_id: row for row in record.final}
    if not controls or not (record.is_exact or winner.run_id in rows):
        return
    subject = "the better run" if controls[1:] else "the one run"
    subject = f"{'the best run' if controls[2:] else subject} of the unchanged config"
    if record.is_exact:
        best = max(controls, key=record.merit)
        ours, theirs = (readable_score(run.score or 0) for run in (winner, best))
        lead = record.sign * ((winner.score or 0) - (best.score or 0))
        side = "ahead of" if lead > 0 else "no better than"
        noun = record.yardstick.lower() if record.yardstick[1:].islower() else record.yardstick
        yield f"It is {side} {subject}, with an exact {noun} of {ours} to {theirs}."
        return
    row = rows[winner.run_id]
    other = next(row for row in record.final if record[row.run_id] in controls)
    side = "clearly ahead of" if row.low > other.high else "not clearly different from"
    side = "clearly behind" if row.high < other.low else side
    gap, figure = row.figure - other.figure, FIGURES[record.final_ranked_by]
    size = f"{gap:+,.0f} Elo" if figure == "Elo" else f"{readable_score(gap)} in {figure}"
    yield f"In the final it is {side} {subject}: the difference is {size}."


def _what_mattered(importances: Sequence[Importance]) -> str:
    if clear := [row.key for row in importances if row.is_clear]:
        return f"{join_names(clear)} clearly mattered."
    if all(row.share is None for row in importances):
        return "These trials cannot tell which settings matter."
    return "No setting is shown to matter, which with few trials does not mean that none does."
