"""Guided MCTS in turn-based games, mostly with evaluators that know nothing."""

import numpy as np
import pytest

from sparring.core.seeds import derive
from sparring.envs.compiled.game import CompiledBatch
from sparring.envs.registry import find_game
from sparring.envs.state import RNG_STATE
from sparring.players.player import Turns
from sparring.players.search import SearchConfig, on_states, search
from sparring.players.search.action_selection import considered_visits
from sparring.players.solvers import solve
from support.positions import random_positions
from support.toys import Gamble, Idle

either_root = pytest.mark.parametrize("candidates", [0, 16], ids=["puct", "gumbel"])
MATES = [  # for White, and the same for Black
    ("6k1/5ppp/8/8/8/8/8/R3K3 w - -", "a1a8"),
    ("r3k3/8/8/8/8/8/5PPP/6K1 b - -", "a8a1"),
    ("6br/5Ppk/6pp/8/8/8/8/K7 w - -", "f7f8n"),
    ("k7/8/8/8/8/6PP/5pPK/6BR b - -", "f2f1n"),
]


def uniform(observations, legal):
    return np.zeros(legal.shape, np.float32), np.zeros(len(legal), np.float32)


def pseudorandom(observations, legal):
    """Return arbitrary logits and values that depend only on the position, to the last bit."""
    flat = observations.reshape(len(legal), -1).astype(np.int64)
    keys = (flat * np.arange(flat.shape[1]) ** 2).sum(axis=1)
    logits = (keys[:, None] * (legal + 3) % 17) / 4
    return logits.astype(np.float32), (keys % 21 / 10 - 1).astype(np.float32)


def turns_in(batch, seed=0):
    rows, seats = batch.pending_decisions()
    return Turns.of(batch, rows, seats, derive(seed, rows))


def actions_of(turns, output):
    return turns.legal[np.arange(len(turns)), output.action_indices]


@either_root
@pytest.mark.parametrize(("fen", "mate"), MATES)
def test_a_mate_in_one_takes_no_luck(fen, mate, candidates):
    game = find_game("chess", fen=fen)
    turns = turns_in(game.batch(np.arange(1)))
    output = search(turns, pseudorandom, SearchConfig(1, max_num_considered_actions=candidates))
    assert game.action_name(turns.states[0], actions_of(turns, output)[0]) == mate
    assert (output.action_weights.max(), output.values[0]) == (1, 1)


def test_a_game_that_its_limit_has_cut_is_searched_as_if_it_went_on():
    cut, whole = (random_positions(f"chess:max_plies={plies}", 40, count=30) for plies in (40, 99))
    rows = np.flatnonzero(cut.truncated)
    batches = cut.untruncated(rows), CompiledBatch(whole.game, whole.states[rows])
    assert len(rows) > 20
    assert all(
        map(np.array_equal, *(search(turns_in(b), pseudorandom, SearchConfig(16)) for b in batches))
    )


@either_root
def test_wins_are_taken_and_losses_blocked_in_both_seats(candidates):
    """Wherever the game is decided within two moves, the search does as the table does."""
    table = solve(find_game("forest"))
    turns, _ = table.decisive
    q_values, lengths = table.look_up(turns.states)
    wins, loses = (q_values == 1) & (lengths == 0), (q_values == -1) & (lengths == 1)
    picked = (wins.any(axis=1) | loses.any(axis=1)) & (np.arange(len(turns)) % 20 == 0)
    chosen = turns[picked]
    actions = actions_of(
        chosen,
        search(chosen, pseudorandom, SearchConfig(64, max_num_considered_actions=candidates)),
    )
    played = np.flatnonzero(picked), actions
    assert set(chosen.seats) == {0, 1}
    assert (wins[played] == wins[picked].any(axis=1)).all()
    assert not loses[played].any()


@either_root
def test_an_ending_is_solved_exactly(candidates):
    table = solve(find_game("forest"))
    turns, keeps_value = table.decisive
    late = turns.masks.sum(axis=1) == 4
    output = search(turns[late], uniform, SearchConfig(400, max_num_considered_actions=candidates))
    assert keeps_value[late][np.arange(late.sum()), actions_of(turns[late], output)].all()
    assert (output.values.round() == table.results(turns[late].states).max(axis=1)).all()


@either_root
@pytest.mark.parametrize("spec", ["forest", "chess", "2048", "tetris"])
def test_nothing_leaks_between_the_games_of_a_batch(spec, candidates, monkeypatch):
    turns = turns_in(random_positions(spec, 5, count=12))
    config = SearchConfig(24, 0.9, candidates, gumbel_noise=True)
    before = turns.batch.states.copy()
    together = search(turns, pseudorandom, config)
    monkeypatch.setattr(on_states, "MAX_TREES", 1)
    assert all(map(np.array_equal, search(turns, pseudorandom, config), together))
    assert np.allclose(together.action_weights.sum(axis=1), 1, atol=1e-5)
    assert not together.action_weights[turns.legal < 0].any()
    assert (turns.batch.states == before).all()


def test_the_games_of_a_batch_share_each_pass():
    sizes = []

    def counting(observations, legal):
        sizes.append(len(legal))
        return uniform(observations, legal)

    search(turns_in(find_game("chess").batch(np.arange(50))), counting, SearchConfig(10))
    assert sizes == [50] * 11


def test_the_search_does_not_see_the_games_own_draws():
    batch = random_positions("2048", 30, count=20)
    other = CompiledBatch(batch.game, batch.states)
    other.states[:, RNG_STATE] += 12345
    outputs = (search(turns_in(each), pseudorandom, SearchConfig(30)) for each in (batch, other))
    assert all(map(np.array_equal, *outputs))


def test_chance_is_averaged_over_and_each_outcome_answered():
    turns = turns_in(Gamble().batch(np.arange(100)))
    output = search(turns, uniform, SearchConfig(1000, max_num_considered_actions=2))
    assert actions_of(turns, output).mean() > 0.95
    assert output.values.mean() == pytest.approx(38 / 6, abs=0.4)


def test_a_time_limit_is_not_an_ending():
    def true_values(observations, legal):
        return uniform(observations, legal)[0], np.full(len(legal), 1 / (1 - 0.9), np.float32)

    output = search(turns_in(Idle().batch(np.arange(1))), true_values, SearchConfig(200, 0.9))
    assert output.values[0] == pytest.approx(10, abs=1e-3)


def test_gumbel_noise_draws_moves_as_the_policy_would():
    def fixed(observations, legal):
        return np.log(legal + 1.0).astype(np.float32), uniform(observations, legal)[1]

    turns = turns_in(find_game("forest").batch(np.arange(20_000)))
    output = search(turns, fixed, SearchConfig(4, max_num_considered_actions=4, gumbel_noise=True))
    probs = np.arange(1, 17) / 136
    assert np.bincount(output.action_indices) / len(turns) == pytest.approx(probs, abs=0.007)
    assert output.action_weights[0] == pytest.approx(probs, abs=1e-6)


def test_sequential_halving_keeps_to_its_schedule():
    due = [considered_visits(8, 24, done) for done in range(24)]
    assert due == [0] * 8 + [1] * 4 + [2] * 4 + [3, 3, 4, 4, 5, 5, 6, 6]
