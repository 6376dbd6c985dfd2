"""Guided search in games of turns, mostly with judges that know nothing."""

import numpy as np
import pytest

from sparring.envs.compiled_batch import CompiledBatch
from sparring.envs.registry import find_game
from sparring.envs.seeds import derive
from sparring.envs.state import CHANCE
from sparring.players.player import Turns
from sparring.players.search import Effort, search, tree
from sparring.players.search.selection import visits_due
from sparring.players.solved import solve
from support.positions import scattered
from support.toys import Gamble, Idle

either_root = pytest.mark.parametrize("candidates", [0, 16], ids=["puct", "gumbel"])
MATES = [  # for White, and the same for Black
    ("6k1/5ppp/8/8/8/8/8/R3K3 w - -", "a1a8"),
    ("r3k3/8/8/8/8/8/5PPP/6K1 b - -", "a8a1"),
    ("6br/5Ppk/6pp/8/8/8/8/K7 w - -", "f7f8n"),
    ("k7/8/8/8/8/6PP/5pPK/6BR b - -", "f2f1n"),
]


def blind(observations, legal):
    return np.zeros(legal.shape, np.float32), np.zeros(len(legal), np.float32)


def whimsical(observations, legal):
    """Opinions that depend on nothing but the position, to the last bit."""
    flat = observations.reshape(len(legal), -1).astype(np.int64)
    keys = (flat * np.arange(flat.shape[1]) ** 2).sum(axis=1)
    logits = (keys[:, None] * (legal + 3) % 17) / 4
    return logits.astype(np.float32), (keys % 21 / 10 - 1).astype(np.float32)


def turns_in(batch, seed=0):
    rows, seats = batch.waiting()
    return Turns.of(batch, rows, seats, derive(seed, rows))


def actions_of(turns, verdict):
    return turns.legal[np.arange(len(turns)), verdict.places]


@either_root
@pytest.mark.parametrize(("fen", "mate"), MATES)
def test_a_mate_in_one_takes_no_luck(fen, mate, candidates):
    game = find_game("chess", fen=fen)
    turns = turns_in(game.batch(np.arange(1)))
    verdict = search(turns, whimsical, Effort(1, candidates=candidates))
    assert game.action_name(turns.states[0], actions_of(turns, verdict)[0]) == mate
    assert (verdict.policy.max(), verdict.values[0]) == (1, 1)


def test_a_game_that_its_limit_has_cut_is_searched_as_if_it_went_on():
    cut, whole = (scattered(f"chess:max_plies={plies}", 40, count=30) for plies in (40, 99))
    rows = np.flatnonzero(cut.truncated)
    batches = cut.uncut(rows), CompiledBatch(whole.game, whole.states[rows])
    assert len(rows) > 20
    assert all(map(np.array_equal, *(search(turns_in(b), whimsical, Effort(16)) for b in batches)))


@either_root
def test_wins_are_taken_and_losses_blocked_in_both_seats(candidates):
    """Wherever the game is decided within two moves, the search does as the table does."""
    table = solve(find_game("forest"))
    turns, _ = table.decisive
    merits = table.merits(turns.states)
    empty = (turns.masks.sum(axis=1))[:, None]
    wins, loses = merits == empty, merits == 1 - empty
    picked = (wins.any(axis=1) | loses.any(axis=1)) & (np.arange(len(turns)) % 20 == 0)
    own = turns[picked]
    actions = actions_of(own, search(own, whimsical, Effort(64, candidates=candidates)))
    played = np.flatnonzero(picked), actions
    assert set(own.seats) == {0, 1}
    assert (wins[played] == wins[picked].any(axis=1)).all()
    assert not loses[played].any()


@either_root
def test_an_ending_is_solved_exactly(candidates):
    table = solve(find_game("forest"))
    turns, keeps_value = table.decisive
    late = turns.masks.sum(axis=1) == 4
    verdict = search(turns[late], blind, Effort(400, candidates=candidates))
    assert keeps_value[late][np.arange(late.sum()), actions_of(turns[late], verdict)].all()
    assert (verdict.values.round() == table.results(turns[late].states).max(axis=1)).all()


@either_root
@pytest.mark.parametrize("spec", ["forest", "chess", "2048", "tetris"])
def test_nothing_leaks_between_the_games_of_a_batch(spec, candidates, monkeypatch):
    turns, effort = turns_in(scattered(spec, 5, count=12)), Effort(24, 0.9, candidates, noisy=True)
    before = turns.batch.states.copy()
    together = search(turns, whimsical, effort)
    monkeypatch.setattr(tree, "MOST_TREES", 1)
    assert all(map(np.array_equal, search(turns, whimsical, effort), together))
    assert np.allclose(together.policy.sum(axis=1), 1, atol=1e-5)
    assert not together.policy[turns.legal < 0].any()
    assert (turns.batch.states == before).all()


def test_the_games_of_a_batch_share_each_pass():
    sizes = []

    def counting(observations, legal):
        sizes.append(len(legal))
        return blind(observations, legal)

    search(turns_in(find_game("chess").batch(np.arange(50))), counting, Effort(10))
    assert sizes == [50] * 11


def test_the_search_does_not_see_the_games_own_draws():
    batch = scattered("2048", 30, count=20)
    other = CompiledBatch(batch.game, batch.states)
    other.states[:, CHANCE] += 12345
    verdicts = (search(turns_in(each), whimsical, Effort(30)) for each in (batch, other))
    assert all(map(np.array_equal, *verdicts))


def test_chance_is_averaged_over_and_each_outcome_answered():
    turns = turns_in(Gamble().batch(np.arange(100)))
    verdict = search(turns, blind, Effort(1000, candidates=2))
    assert actions_of(turns, verdict).mean() > 0.95
    assert verdict.values.mean() == pytest.approx(38 / 6, abs=0.4)


def test_a_time_limit_is_not_an_ending():
    def right(observations, legal):
        return blind(observations, legal)[0], np.full(len(legal), 1 / (1 - 0.9), np.float32)

    verdict = search(turns_in(Idle().batch(np.arange(1))), right, Effort(200, 0.9))
    assert verdict.values[0] == pytest.approx(10, abs=1e-3)


def test_gumbel_noise_draws_moves_as_the_policy_would():
    def fixed(observations, legal):
        return np.log(legal + 1.0).astype(np.float32), blind(observations, legal)[1]

    turns = turns_in(find_game("forest").batch(np.arange(20_000)))
    verdict = search(turns, fixed, Effort(4, candidates=4, noisy=True))
    chances = np.arange(1, 17) / 136
    assert np.bincount(verdict.places) / len(turns) == pytest.approx(chances, abs=0.007)
    assert verdict.policy[0] == pytest.approx(chances, abs=1e-6)


def test_sequential_halving_keeps_to_its_schedule():
    due = [visits_due(8, 24, made) for made in range(24)]
    assert due == [0] * 8 + [1] * 4 + [2] * 4 + [3, 3, 4, 4, 5, 5, 6, 6]
