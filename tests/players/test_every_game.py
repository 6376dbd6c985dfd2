"""The generic players, on all five games."""

import numpy as np
import pytest

from sparring.envs import InputError, make
from sparring.envs.registry import GAMES
from sparring.envs.state import RNG_STATE
from sparring.players import load
from support.positions import batch_after, from_fen, random_positions, step_with, turns_of

SHAPED = "chess:rules=king-capture,encoding=pieces,invalid=penalise,shaping=true"


@pytest.mark.parametrize("spec", ["random", "mcts:4"])
@pytest.mark.parametrize("game", [*GAMES, SHAPED])
def test_act_plays_a_whole_game_legally(game, spec):
    env, player = make(game), load(spec, game)
    env.reset(seed=0)
    batch = env.batch
    while not batch.over[0]:
        before, seats = batch.states.copy(), batch.pending_decisions()[1]
        if env.game.simultaneous:
            action = {agent: player.act(env, agent) for agent in env.agents}
        else:
            action = player.act(env)
            assert batch.masks(np.array([0]), seats)[0, env.view.read(action)]
        assert (batch.states == before).all()
        env.step(action)
    assert batch.ending(0) != env.game.endings[0]


@pytest.mark.parametrize("game", ["2048", "tetris"])
def test_search_does_not_see_the_future_draws(game):
    batch, player = random_positions(game, 3, count=30), load("mcts:50", game)
    before = player.choose(turns_of(batch))
    batch.states[:, RNG_STATE] += 12345
    assert (player.choose(turns_of(batch)) == before).all()
    assert (player.choose(turns_of(batch, seed=1)) != before).any()


@pytest.mark.parametrize("spec", ["random", "random-split", "table", "mcts:200"])
def test_a_bet_does_not_depend_on_the_other_one(spec):
    env, player, bets = make("betting"), load(spec, "betting"), []
    for seed in range(300):
        env.reset(seed=seed)
        bets.append([player.act(env, agent) for agent in env.agents])
    assert abs(np.corrcoef(np.transpose(bets))[0, 1]) < 0.15
    with pytest.raises(InputError, match="say which agent"):
        player.act(env)


@pytest.mark.parametrize("game", ["2048", "tetris"])
def test_search_outscores_random_play(game):
    means = []
    for spec in ("random", "mcts:60"):
        batch, player = batch_after(game, copies=10), load(spec, game)
        while not batch.over.all():
            step_with(player, batch)
        means.append(batch.scores.mean())
    assert means[1] > 2 * means[0]


@pytest.mark.parametrize(
    ("fen", "mate"),
    [("6k1/5ppp/8/8/8/8/5PPP/R5K1 w - -", "a1a8"), ("r5k1/5ppp/8/8/8/8/5PPP/6K1 b - -", "a8a1")],
)
def test_search_finds_mate_in_one(fen, mate):
    env = from_fen(fen)
    assert env.action_name(load("mcts:400", "chess").act(env)) == mate
