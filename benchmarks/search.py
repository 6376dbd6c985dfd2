"""Benchmark of Gumbel MCTS against mctx on Forest, and of inference's share of chess self-play.

Both sides search the same positions, with the same weights, batch and budget, and Gumbel roots.
Those are the successive moves of one iteration of `forest-alphazero`'s self-play, and our cache of
evaluations starts empty for each pass over them. mctx has the whole search and its rules in one
compiled call. Ours stops once a move is certain, and is credited only with the simulations that it
made. Some of those end at a certain result, and need no network, which all of mctx's do.
"""

import itertools
import time

import numpy as np
import torch

from benchmarks.timing import Work, compare, pin_to_one_core, rates
from benchmarks.training import build
from sparring.envs.compiled.game import CompiledBatch
from sparring.envs.games.forest.rules import CELLS, LINES_THROUGH
from sparring.envs.registry import find_game
from sparring.infra.ray.cluster import ray_session
from sparring.league.pool.matchmaking import Opponent
from sparring.players.networks.evaluator import Evaluator
from sparring.players.networks.network import Network
from sparring.players.player import Turns
from sparring.players.search import EvaluationCache, SearchConfig, search
from sparring.players.snapshots.architecture import Architecture
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import resolve
from sparring.trainers.config.settings import Settings
from sparring.trainers.rollout.games import RandomOpenings, TrainingGames

BATCH, BUDGETS, CANDIDATES, SMALL = 512, (32, 64, 128), 16, (64, 64)
TARGET, TARGET_SHARE = 3, 0.8


def self_play(network: Network, settings: Settings, config: SearchConfig) -> list[Turns]:
    """Return the batches of turns that a runner would search between two updates."""
    game, params, history = find_game("forest"), settings.alphazero, []
    openings = RandomOpenings(params.random_openings, params.opening_steps)
    games = TrainingGames(game, BATCH, 0, [Opponent(1.0, None)], openings)
    for _ in range(params.batch_size // BATCH):
        turns, actions = games.opponents_act()
        frozen = CompiledBatch(game, games.batch.states.copy())
        history.append(Turns.of(frozen, turns.rows, turns.seats, turns.move_seeds))
        chosen = search(turns, Evaluator(network), config).action_indices
        actions[turns.rows, turns.seats] = turns.legal[np.arange(BATCH), chosen]
        games.step(actions)
        games.restart(np.flatnonzero(games.batch.over))
    return history


def ours(network: Network, history: list[Turns], config: SearchConfig) -> Work:
    def work() -> float:
        cache = EvaluationCache(Evaluator(network), CELLS)
        return sum(search(turns, cache, config).simulations.sum() for turns in history)

    return work


def peer(network: Network, history: list[Turns], simulations: int) -> Work:
    import jax
    import jax.numpy as jnp
    import mctx

    linears = [part for part in network.modules() if isinstance(part, torch.nn.Linear)]
    layers = [(jnp.array(part.weight.numpy().T), jnp.array(part.bias.numpy())) for part in linears]
    lines = jnp.array(np.unique(LINES_THROUGH)[None] >> np.arange(CELLS)[:, None] & 1, jnp.float32)

    def evaluate(boards: jax.Array) -> dict[str, jax.Array]:
        """Return the prior logits and values of boards, (n, cells, 2), the mover's marks first."""
        features = boards.reshape(len(boards), -1)
        for weights, bias in layers[:-1]:
            features = jax.nn.relu(features @ weights + bias)
        outputs = features @ layers[-1][0] + layers[-1][1]
        logits = jnp.where(boards.any(axis=2), -1e9, outputs[:, :-1])
        return {"prior_logits": logits, "value": outputs[:, -1]}

    def step(_: None, key: jax.Array, actions: jax.Array, boards: jax.Array) -> tuple:
        marks = boards[..., 0] + jax.nn.one_hot(actions, CELLS)
        won, boards = (marks @ lines == 4).any(axis=1), jnp.stack([boards[..., 1], marks], axis=2)
        continues = ~won & ~boards.any(axis=2).all(axis=1)
        transition = {"reward": won * 1.0, "discount": continues * -1.0}
        return mctx.RecurrentFnOutput(**transition, **evaluate(boards)), boards

    @jax.jit
    def think(boards: jax.Array) -> tuple[jax.Array, jax.Array]:
        root, taken = mctx.RootFnOutput(**evaluate(boards), embedding=boards), boards.any(axis=2)
        options = {"invalid_actions": taken, "max_num_considered_actions": CANDIDATES}
        found = mctx.gumbel_muzero_policy(
            None, jax.random.key(0), root, step, simulations, **options
        )
        return found.action, found.action_weights

    batches = [jnp.array(t.observations.reshape(BATCH, CELLS, 2), jnp.float32) for t in history]
    _, values = Evaluator(network)(history[0].observations, history[0].legal)
    assert np.allclose(evaluate(batches[0])["value"], values, atol=1e-4), "The networks differ."
    in_turn = itertools.cycle(batches)
    return lambda: jax.block_until_ready(think(next(in_turn))) and BATCH * simulations


def forest() -> None:
    game, settings = find_game("forest"), resolve(read_config("forest-alphazero"))
    for hidden, budget in itertools.product((SMALL, settings.network.hidden), BUDGETS):
        network = Network.for_game(game, Architecture(hidden=hidden)).requires_grad_(False)
        config = SearchConfig(budget, max_num_considered_actions=CANDIDATES, gumbel_noise=True)
        history = self_play(network, settings, config)
        sides = {"Sparring": ours(network, history, config), "mctx": peer(network, history, budget)}
        title = f"Simulations a second on one core, {budget} a move, layers {hidden}"
        compare(title, rates(sides, seconds=2), "Sparring", TARGET)


def chess() -> None:
    """Print the share of sampling time that `chess-alphazero` spends in forward passes."""
    settings, marks = resolve(read_config("chess-alphazero")), []
    with ray_session(0):
        algorithm = build(settings)
        request = algorithm.league.main_request()
        algorithm.sample(request)
        network = algorithm.env_runner.module.network
        network.register_forward_pre_hook(lambda *_: marks.append(-time.perf_counter()))
        network.register_forward_hook(lambda *_: marks.append(time.perf_counter()))
        began = time.perf_counter()
        for _ in range(10):
            algorithm.sample(request)
        share = sum(marks) / (time.perf_counter() - began)
        algorithm.stop()
    print(f"Chess self-play in the network, on {torch.get_num_threads()} threads: {share:.1%}")
    print(f"  target {TARGET_SHARE:.0%}: {'met' if share >= TARGET_SHARE else 'MISSED'}\n")


def main() -> None:
    chess()
    pin_to_one_core()
    torch.set_num_threads(1)
    chess()
    forest()


if __name__ == "__main__":
    main()
