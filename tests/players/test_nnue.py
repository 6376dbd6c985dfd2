"""Tests of the chess engine: its NNUE against torch's, and its search on known positions."""

import dataclasses
import pickle
import threading

import chess
import numpy as np
import pytest
import torch

from sparring.envs import InputError
from sparring.envs.games.chess.moves import MAX_MOVES, generate, generate_noisy
from sparring.envs.games.chess.position import do_move
from sparring.envs.registry import find_game
from sparring.league.matches.blocks import Block, play_block
from sparring.players import load
from sparring.players.engines.nnue.evaluation import (
    SCALE,
    NNUEWeights,
    evaluate,
    packed_boards,
    packed_views,
    refresh,
    update,
)
from sparring.players.engines.nnue.mates import find_short_mate
from sparring.players.engines.nnue.ordering import see_is_negative
from sparring.players.engines.nnue.player import AlphaBetaPlayer, allocate_search, search_positions
from sparring.players.engines.nnue.state import DEPTH, MATE, NODES, SCORE
from sparring.players.networks.network import no_actions
from sparring.players.snapshots.network_player import load_evaluator
from sparring.uci.commands import Position, decode_move, encode_move
from support.positions import shared_file
from support.runs import python, untrained

CHESS = find_game("chess")
BUSY = "r3k2r/1P2qpb1/bn2pnp1/2pPN3/1p2P3/2N2Q1p/P1PBBPPP/R3K2R w KQkq c6 0 1"  # every kind of move


@pytest.fixture(scope="module")
def snapshot():
    """Return a snapshot with random weights, all of which matter."""
    base, random = untrained("chess", kind="nnue", hidden=(16,)), np.random.default_rng(0)
    weights = {
        name: array
        + np.float32(0.1) * ("body" in name) * random.normal(size=array.shape).astype("f")
        for name, array in base.weights.items()
    }
    return dataclasses.replace(base, weights=weights, nodes=300)


def state_of(fen, moves=""):
    return Position.read(["fen", *fen.split(), "moves", *moves.split()]).state


def best(player, fen, moves="", **limits):
    line = player.analyse(player.prepare(state_of(fen, moves)), **{"depth": 7} | limits)
    return [decode_move(move).uci() for move in line.moves], line.score


def score_of(net, state):
    refresh(net, state, accumulator := np.empty_like(net.biases))
    return evaluate(net, state, accumulator)


def test_the_search_sees_what_torch_learned_from_either_side(snapshot):
    batch, net = CHESS.batch(np.arange(20)), NNUEWeights.of(snapshot.weights, 16)
    batch.play_random_moves(np.arange(20), np.arange(20) * 7, np.arange(20))
    views = packed_views(packed_boards(batch.states))
    inputs = np.unpackbits(views.reshape(20, 2, -1), axis=2, bitorder="little")
    with torch.no_grad():
        _, values = load_evaluator(CHESS, snapshot).network(
            torch.tensor(inputs), torch.tensor(no_actions(20))
        )
    scores = [score_of(net, state) for state in batch.states]
    assert (np.ptp(scores) > 100, scores) == (True, pytest.approx(SCALE * values.numpy(), abs=1.01))
    mirrored = [state_of(chess.Board(CHESS.fen_of(state)).mirror().fen()) for state in batch.states]
    assert [score_of(net, state) for state in mirrored] == pytest.approx(scores, abs=1)


@pytest.mark.parametrize("fen", [BUSY, chess.Board(BUSY).mirror().fen()])
def test_an_incremental_update_matches_a_refresh(snapshot, fen):
    net, state, moves = (
        NNUEWeights.of(snapshot.weights, 16),
        state_of(fen),
        np.zeros(MAX_MOVES, int),
    )
    earlier, accumulator, fresh = np.empty((3, 32), np.float32)
    refresh(net, state, earlier)
    for move in moves[: generate(state, moves)]:
        do_move(after := state.copy(), move)
        update(net, state, after, earlier, accumulator)
        refresh(net, after, fresh)
        assert accumulator == pytest.approx(fresh, abs=1e-5)


def test_a_position_and_its_mirror_image_score_alike(snapshot):
    net, board = NNUEWeights.of(snapshot.weights, 16), chess.Board(BUSY.replace("KQkq c6", "- -"))
    image = board.transform(chess.flip_horizontal)
    assert score_of(net, state_of(image.fen())) == pytest.approx(
        score_of(net, state_of(board.fen())), abs=1
    )


def test_the_noisy_moves_are_the_captures_and_promotions():
    batch, moves = CHESS.batch(np.arange(200)), np.zeros(MAX_MOVES, int)
    batch.play_random_moves(np.arange(200), np.arange(200), np.arange(200))
    for state in [state_of(BUSY), *batch.states]:
        board = chess.Board(CHESS.fen_of(state))
        wanted = [encode_move(m) for m in board.legal_moves if board.is_capture(m) or m.promotion]
        assert sorted(moves[: generate_noisy(state, moves)]) == sorted(wanted)


@pytest.mark.parametrize(
    ("pieces", "move", "loses"),
    [
        ("4k3/8/8/3p4/8/8/3R4/4K3", "d2d5", False),  # a free pawn
        ("4k3/8/4p3/3p4/8/8/3R4/4K3", "d2d5", True),
        ("4k3/8/4p3/3r4/8/8/3R4/4K3", "d2d5", False),  # an even trade
        ("3rk3/8/8/3p4/8/8/3R4/4K3", "d2d5", True),
        ("3rk3/8/8/3p4/8/8/3R4/3RK3", "d2d5", False),  # the second rook sees through the first
        ("8/8/4k3/3p4/8/8/3Q4/3RK3", "d2d5", False),  # the king dare not take back
        ("4k3/8/4p3/8/8/8/3R4/4K3", "d2d5", True),  # a quiet move into a pawn's reach
    ],
)
def test_static_exchange_evaluation(pieces, move, loses):
    assert (
        see_is_negative(state_of(f"{pieces} w - - 0 1"), encode_move(chess.Move.from_uci(move)))
        == loses
    )


@pytest.mark.parametrize(
    ("fen", "move", "plies"),
    [
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", "a1a8", 1),
        ("6nb/5Ppk/6pp/8/8/8/8/K7 w - - 0 1", "f7f8n", 1),
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 99 80", "a1a8", 1),  # mate comes before the fifty moves
        ("kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1", "a1a6", 3),  # Morphy's, in which Black would pass
        ("r6k/6pp/7N/8/8/1Q6/8/6K1 w - - 0 1", "b3g8", 3),
    ],
)
def test_it_finds_the_quickest_mate_whatever_its_network_says(snapshot, fen, move, plies):
    player = AlphaBetaPlayer(CHESS, snapshot, None, None)
    line, score = best(player, fen)
    assert (line[0], score, len(line)) == (move, MATE - plies, plies)
    assert best(player, chess.Board(fen).mirror().fen())[1] == MATE - plies


@pytest.mark.parametrize(
    ("fen", "plies"),
    [
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", 1),
        ("kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1", 3),
        ("r5rk/5p1p/5R2/4B3/8/8/7P/7K w - - 0 1", 5),
        ("k7/8/2K5/8/8/8/8/7R w - - 98 80", None),  # the fifty moves come first
        ("k7/8/2K5/8/8/8/8/7R w - - 0 1", 3),
        ("k7/P7/1K6/8/8/8/8/8 w - - 0 1", None),  # where only stalemate can be forced
        (BUSY, None),
    ],
)
def test_the_search_for_short_mates_finds_the_quickest_and_no_false_one(snapshot, fen, plies):
    search = AlphaBetaPlayer(CHESS, snapshot, None, None).prepare(state_of(fen))
    assert find_short_mate(search) == bool(plies)
    if plies:
        board = chess.Board(fen)
        for move in search.pv[0, 1 : 1 + search.pv[0, 0]]:
            board.push_uci(decode_move(move).uci())
        found = board.is_checkmate(), len(board.move_stack), search.counters[SCORE]
        assert found == (True, plies, MATE - plies)


def test_the_champion_finds_the_mates_in_three_that_pruning_hides():
    player = load("champion", "chess")
    for line in shared_file("mates/mate3-missed.epd").read_text().splitlines():
        fen = chess.Board.from_epd(line.partition(" bm")[0])[0].fen()
        assert best(player, fen, depth=99, nodes=200_000)[1] == MATE - 5


def test_it_knows_the_draws_and_takes_one_when_it_is_losing():
    player = load("champion", "chess")
    lost = "7k/8/8/8/8/2q5/2r5/6NK w - - 4 20"
    assert best(player, lost)[1] < -300
    assert best(player, "7k/8/8/8/8/8/6r1/6NK w - - 0 1") == (["h1g2"], 0)
    assert best(player, "7k/8/8/8/q7/r7/8/1N4K1 b - - 99 90")[1] == 0
    behind = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNB1KBNR w KQkq - 0 1"
    assert best(player, behind, "g1f3 g8f6 f3g1 f6g8 " * 2) == (["g1f3"], 0)
    assert best(player, behind, "g1f3 g8f6 f3g1 f6g8")[1] < -100  # which Black need not repeat


def test_the_champion_wins_material_and_mates_with_a_rook():
    player = load("champion", "chess")
    assert best(player, "r3k3/pp6/8/3N4/8/8/PP6/4K3 w - - 0 1")[0][0] == "d5c7"
    ending = load("champion,nodes=20000", "chess:fen=8/8/8/4k3/8/8/8/R3K3 w - - 0 1")
    assert play_block(Block(0, 0, 1), ending, ending)[0].ending == "checkmate"


def test_limits_and_stop_end_a_search_with_a_legal_move(snapshot):
    player, legal = (
        AlphaBetaPlayer(CHESS, snapshot, None, None),
        list(chess.Board(BUSY).legal_moves),
    )
    line = player.analyse(player.prepare(state_of(BUSY)), nodes=50_000)
    assert 50_000 <= line.nodes < 55_000
    assert player.analyse(player.prepare(state_of(BUSY)), depth=3).depth == 3
    assert decode_move(player.analyse(player.prepare(state_of(BUSY)), seconds=0).moves[0]) in legal
    search = player.prepare(state_of(BUSY), [encode_move(legal[-1])])
    threading.Timer(0.05, player.stop).start()
    assert decode_move(player.analyse(search).moves[0]) == legal[-1]


def test_a_soft_limit_lets_the_search_finish_its_depth_within_four_times_the_nodes(snapshot):
    net, gains = NNUEWeights.of(snapshot.weights, snapshot.architecture.hidden[0]), []
    for nodes in range(1_000, 6_000, 250):
        hard, soft = (allocate_search(net, nodes, is_soft) for is_soft in (False, True))
        for search in (hard, soft):
            search_positions(search, state_of(BUSY)[None])
        assert hard.counters[NODES] <= soft.counters[NODES] < 4.1 * nodes
        if hard.counters[NODES] < nodes:  # it was not cut short
            assert np.array_equal(hard.counters[[NODES, SCORE]], soft.counters[[NODES, SCORE]])
        gains.append(soft.counters[DEPTH] - hard.counters[DEPTH])
    assert set(gains) == {0, 1}


def test_with_nodes_a_game_does_not_depend_on_its_batch_or_on_earlier_ones(snapshot):
    player = AlphaBetaPlayer(CHESS, snapshot, None, None)
    together = play_block(Block(1, 0, 4, 4, 60), player, player)
    fresh = pickle.loads(pickle.dumps(player))
    assert together[2:3] == play_block(Block(1, 2, 3, 4, 60), fresh, fresh)


def test_it_plays_from_the_cache_in_a_new_process_without_torch():
    code = """
import sys
from sparring.envs import make
from sparring.players import load
(env := make("chess")).reset()
for limit in ("nodes=500", "ms=5"):
    env.step(load("champion," + limit, "chess").act(env))
print("torch" in sys.modules)
"""
    assert python(code) == "False"


@pytest.mark.parametrize(
    ("spec", "game", "message"),
    [
        ("champion,sims=8", "chess", "nodes=N or ms=N"),
        ("champion,depth=2", "chess", "nodes=N or ms=N"),
        ("champion,nodes=0", "chess", "nodes"),
        ("champion", "chess:rules=king-capture", "cannot play"),
        ("champion,ms=100", "forest", "does not take ms"),
    ],
)
def test_a_bad_spec_is_explained(spec, game, message):
    with pytest.raises(InputError, match=message):
        load(spec, game)


def test_weights_of_another_size_never_reach_compiled_code(snapshot, tmp_path):
    wider = snapshot.architecture.model_copy(update={"hidden": (32,)})
    dataclasses.replace(snapshot, architecture=wider).write(tmp_path / "wide.safetensors")
    with pytest.raises(InputError, match="do not fit"):
        load(tmp_path / "wide.safetensors", "chess")
