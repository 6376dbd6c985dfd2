"""Writing a snapshot's network as an ONNX model, which is first checked against its player."""

import contextlib
import json
import logging
import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from sparring.core.arrays import Array, Floats
from sparring.core.errors import InputError
from sparring.core.extras import import_extra
from sparring.core.seeds import derive
from sparring.envs.game import Game
from sparring.players.afterstates.moves import moves_from
from sparring.players.afterstates.player import values_of
from sparring.players.baselines.uniform import RandomPlayer
from sparring.players.models import onnx_modules as modules
from sparring.players.models.onnx_player import (
    FORMAT,
    LOGITS,
    MASK,
    METADATA,
    OBSERVATION,
    VALUE,
    import_runtime,
    open_session,
)
from sparring.players.player import Turns
from sparring.players.snapshots.network_player import NetworkPlayer, load_evaluator
from sparring.players.snapshots.snapshot import Kind, Snapshot

POSITIONS, GAMES = 1_000, 16
OPSET = 18  # the lowest that torch's exporter writes, and so the most widely read
TOLERANCE = {Kind.NNUE: 0.005}  # since the engine rounds to a centipawn
USUAL_TOLERANCE = 1e-3
AFTERSTATE = "afterstate"

Arrays = dict[str, Array]


class Exported(NamedTuple):
    model: bytes
    inputs: dict[str, list[int]]
    """The shape of one row of each input, by its name."""
    outputs: list[str]
    positions: int
    """The number of positions on which it was checked."""
    largest_difference: float
    """From the player's own figure, as a share of that where it is above 1."""


def to_onnx(snapshot: Snapshot, game: Game, seat: int | None, sample: bool) -> Exported:
    """Return the model. A network for each seat makes a model for each, of which `seat` is one."""
    import_runtime()
    import_extra("onnxscript", "onnx")
    if snapshot.architecture.is_tables:
        raise InputError("N-tuple tables are no torch network, and cannot be written as ONNX.")
    if snapshot.kind == Kind.NNUE and game.observation_space.shape[:2] != (8, 8):
        raise InputError("An NNUE's model reads the planes of chess: leave out its encoding.")
    inputs, expected = _examples(snapshot, game, seat)
    program = _traced(_module(snapshot, game, seat), inputs, list(expected))
    fields = {"game": game.name, "options": game.options, "step": snapshot.step, "seat": seat}
    fields |= {"kind": snapshot.kind, "sample": sample}
    program.model.metadata_props[METADATA] = json.dumps(FORMAT.stamp(fields))
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # which has stack traces, with this machine's paths
    model = program.model_proto.SerializeToString()

    found = open_session(model, "The exported model").run(list(expected), inputs)
    difference = max(map(_difference, found, expected.values()))
    if not difference <= TOLERANCE.get(snapshot.kind, USUAL_TOLERANCE):
        raise InputError(
            f"The ONNX model differs from the player by {difference:.2g}, so it is not written. "
            "A network must not be random, nor branch on its inputs."
        )
    shapes = {name: list(array.shape[1:]) for name, array in inputs.items()}
    return Exported(model, shapes, list(expected), len(found[0]), difference)


def _module(snapshot: Snapshot, game: Game, seat: int | None) -> torch.nn.Module:
    network = load_evaluator(game, snapshot).network
    if snapshot.kind == Kind.NNUE:
        return modules.NNUEModel(network)
    if snapshot.kind == Kind.AFTERSTATE:
        return modules.AfterstateModel(network)
    actions = game.action_count if seat is None else game.seat_spaces[seat][1]
    if snapshot.kind == Kind.Q_VALUES:
        return modules.QValueModel(network, seat or 0, actions, snapshot.discount is not None)
    return modules.PolicyModel(network, seat or 0, actions)


def _traced(module: torch.nn.Module, inputs: Arrays, outputs: list[str]) -> Any:
    examples = tuple(torch.from_numpy(array[:2].copy()) for array in inputs.values())
    batch = torch.export.Dim("batch")
    try:
        with _quietly():
            return torch.onnx.export(
                module.eval(),
                examples,
                input_names=list(inputs),
                output_names=outputs,
                dynamic_shapes=[{0: batch}] * len(examples),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200].rstrip(".")
        raise InputError(f"torch cannot write this network as ONNX: {cause}.") from None


def _examples(snapshot: Snapshot, game: Game, seat: int | None) -> tuple[Arrays, Arrays]:
    """Return the inputs for positions of random games, and what the player makes of them."""
    examples = {Kind.AFTERSTATE: _afterstate_examples, Kind.NNUE: _nnue_examples}
    parts, count = [], 0
    for inputs, outputs in examples.get(snapshot.kind, _policy_examples)(snapshot, game, seat):
        parts.append(inputs | outputs)
        if (count := count + len(outputs[VALUE])) >= POSITIONS:
            break
    if count < 2:
        raise InputError(f"Random games of {game.name} give that seat no move to check.")
    joined = {key: np.concatenate([part[key] for part in parts])[:POSITIONS] for key in parts[0]}
    floats = {key: a if key == MASK else a.astype(np.float32) for key, a in joined.items()}
    return {key: floats[key] for key in inputs}, {key: joined[key] for key in outputs}


def _policy_examples(
    snapshot: Snapshot, game: Game, seat: int | None
) -> Iterator[tuple[Arrays, Arrays]]:
    player = NetworkPlayer(game, snapshot)
    for turns in _random_turns(game, seat):
        observations, masks, (logits, values) = (
            turns.observations,
            turns.masks,
            player.outputs(turns),
        )
        if seat is not None:  # whose own observation follows its number, and is padded
            space, actions = game.seat_spaces[seat]
            observations = observations[:, 1 : 1 + math.prod(space.shape)].reshape(-1, *space.shape)
            masks, logits = masks[:, :actions], logits[:, :actions]
        yield {OBSERVATION: observations, MASK: masks}, {LOGITS: logits, VALUE: values}


def _afterstate_examples(
    snapshot: Snapshot, game: Game, seat: int | None
) -> Iterator[tuple[Arrays, Arrays]]:
    assert game.afterstates
    values, (halves, levels, *_) = values_of(game, snapshot), game.afterstates
    for turns in _random_turns(game, seat):
        moves = moves_from(halves, turns.states, game.most_legal, len(levels))
        features = moves.features[moves.starts[:-1]]  # of one move in each position
        yield {AFTERSTATE: features}, {VALUE: values(features)}


def _nnue_examples(
    snapshot: Snapshot, game: Game, seat: int | None
) -> Iterator[tuple[Arrays, Arrays]]:
    from sparring.players.engines.nnue.evaluation import NNUEWeights, static_scores
    from sparring.players.engines.nnue.player import expected_result

    net = NNUEWeights.of(snapshot.weights, snapshot.architecture.hidden[0])
    for turns in _random_turns(game, seat):
        values = expected_result(static_scores(net, turns.states))
        yield {OBSERVATION: turns.observations}, {VALUE: values}


def _random_turns(game: Game, seat: int | None) -> Iterator[Turns]:
    """Yield the turns of random games, step by step: all of them, or those of one seat."""
    batch, mover = game.batch(np.arange(GAMES)), RandomPlayer(game)
    for step in range(POSITIONS):
        over = np.flatnonzero(batch.over)
        batch.reset(over, derive(step, over))
        rows, seats = batch.pending_decisions()
        turns = Turns.of(batch, rows, seats, derive(step, rows, seats))
        if wanted := turns if seat is None else turns[seats == seat]:
            yield wanted
        actions = np.zeros((GAMES, game.seats), np.int64)
        actions[rows, seats] = mover.choose(turns)
        batch.step(actions)


def _difference(found: Floats, expected: Floats) -> float:
    if found.shape != expected.shape or not np.isfinite(found).all():
        return math.inf
    return float((np.abs(found - expected) / np.maximum(np.abs(expected), 1)).max())


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Drop the exporter's remarks on its own workings."""
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)
