"""`sparring check`: a game's long trial, its speed, and which of Sparring's features it gets."""

import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

from sparring.core.errors import InputError
from sparring.core.seeds import check_seed
from sparring.envs.display import Picture, display_of, may_hide_information
from sparring.envs.game import Game
from sparring.envs.registry import find_game
from sparring.envs.wrappers.trials.common import follows_seed
from sparring.envs.wrappers.trials.deep_trials import run_deep_trials, steps_per_second
from sparring.league.limits import MAX_GAMES, check_count
from sparring.play.scenes import RENDERERS
from sparring.players.networks.spaces import policy_spaces
from sparring.players.search import why_no_guided_search
from sparring.players.snapshots.architecture import Architecture
from sparring.players.solvers import exact_metric, solve
from sparring.trainers.algorithms import ALGORITHMS
from sparring.trainers.config.settings import Settings

MAX_SECONDS = 10.0  # of trial games, unless their number is given
DEFAULT_GAMES = 10_000


class Feature(NamedTuple):
    """Something that works with a game or does not, and a sentence on why or how."""

    name: str
    works: bool
    detail: str


def check(spec: str, games: int | None, seed: int) -> dict[str, Any]:
    """Return what the trial showed. If it found no fault, add the speed and the features."""
    games, seconds = (DEFAULT_GAMES, MAX_SECONDS) if games is None else (games, float("inf"))
    check_count("The number of games", games, 1, MAX_GAMES)
    trial = run_deep_trials(spec, games, seconds, check_seed(seed))
    game = find_game(spec)
    found = {"game": game.spec, "seats": game.seats, "actions": game.action_count, **asdict(trial)}
    found["notes"] = [*game.notes, *trial.notes]
    speed = None if trial.faults else steps_per_second(game)
    features = [] if trial.faults else [feature._asdict() for feature in _features(game)]
    return found | {"steps_per_second": speed, "features": features}


def _features(game: Game) -> Iterator[Feature]:
    for name, path in ALGORITHMS.items():
        yield _tried(f"algorithm={name}", _trains, game, pkgutil.resolve_name(path))
    yield _tried("network.kind=conv, residual", _has_board, game)
    yield _tried("augmentation", _has_symmetries, game)
    yield _tried("mcts:N", _is_searched, game, game.why_unsearchable())
    yield _tried("sims=N", _is_searched, game, why_no_guided_search(game))
    yield _tried("solve, table", _is_solved, game)
    yield _tried("ratings", _ranking, game)
    yield _tried("play", _shown_to_a_person, game)
    yield _tried("clickable board", _is_clickable, game)
    yield _tried("replays", _is_replayed, game)


def _tried(name: str, attempt: Callable[..., str], *arguments: Any) -> Feature:
    """Return the feature by what `attempt` says of it, or by the error that it raises."""
    try:
        return Feature(name, True, attempt(*arguments))
    except InputError as error:
        return Feature(name, False, str(error))


def _trains(game: Game, hyperparameters: Any) -> str:
    hyperparameters().check_game(Settings.model_construct(game=game.spec), game)
    return ""


def _has_board(game: Game) -> str:
    spaces, *_ = policy_spaces(game, Architecture(), afterstates=False)
    return "The board is {} by {}, with {} planes.".format(*spaces.board_shape("conv"))


def _has_symmetries(game: Game) -> str:
    if not game.symmetries:
        raise InputError("It declares no symmetries, as a compiled game can.")
    return f"It has {len(game.symmetries.actions)} symmetries, the identity among them."


def _is_searched(game: Game, why_not: str | None) -> str:
    if why_not:
        raise InputError(f"It cannot be searched: {why_not}.")
    if game.hidden_information is None and game.seats > 1:
        return "It does not say whether it has hidden information, which a search would see."
    return ""


def _is_solved(game: Game) -> str:
    solution = solve(game)
    when = "Runs, tournaments and evaluate give" if exact_metric(game) else "Only evaluate gives"
    summary = f"It has {solution.states:,} states. {when} the {solution.metric.noun}."
    return " ".join([summary, *solution.notes])


def _ranking(game: Game) -> str:
    if not game.has_opponents:
        return "Players are ranked by their mean score."
    return f"Players are ranked by {'Elo' if game.is_win_loss else 'their mean return'}."


def _shown_to_a_person(game: Game) -> str:
    if may_hide_information(game):
        _first_scene(game)  # which raises if it cannot be drawn
        return "A seat is shown only what it observes."
    return f"The page shows {_kind_of_picture(game)}."


def _first_scene(game: Game) -> Picture:
    """Return what the page shows to the first seat to move."""
    display = display_of(game, 0)
    seat = int(display.batch.pending_decisions()[1].min(initial=game.seats - 1))
    return display.observation(seat) if may_hide_information(game) else display.position()


def _is_clickable(game: Game) -> str:
    picture = _first_scene(game)
    has_actions = any(tile.action is not None for row in picture.tiles or () for tile in row)
    if not (has_actions or game.name in RENDERERS):
        raise InputError("It has no tiles with actions, so each legal action gets a button.")
    return ""


def _is_replayed(game: Game) -> str:
    if not follows_seed(game):
        raise InputError("It does not go the same way again from its seed.")
    return f"Reports show {_kind_of_picture(game)}."


def _kind_of_picture(game: Game) -> str:
    picture = display_of(game, 0).position()
    return "its tiles" if picture.tiles else "its image" if picture.image else "it as text"
