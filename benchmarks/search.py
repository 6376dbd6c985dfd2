"""Guided search on Forest against mctx, and the network's share of chess self-play.

Both sides search the same positions, from random openings as in `forest-alphazero`, with the same
weights, batch and budget, and Gumbel roots. mctx has the whole search and its rules in one compiled
call. Ours stops once a move is certain, and is credited only with the simulations that it made.
About a fifth of those end at a certain result, and need no network, which all of mctx's do.
"""

import itertools
import time

import numpy as np
import torch

from benchmarks.timing import Work, compare, pin_to_one_core, rates
from sparring.envs.forest.rules import CELLS, LINES_THROUGH
from sparring.envs.registry import find_game
from sparring.envs.seeds import derive
from sparring.infra.cluster import ray_session
from sparring.players.architecture import Architecture
from sparring.players.networks.network import Network
from sparring.players.player import Turns
from sparring.players.search import Effort, search
from sparring.trainers.alphazero.algorithm import AlphaZero
from sparring.trainers.recipes import read_recipe, resolve

BATCH, BUDGETS, CANDIDATES, SMALL = 512, (32, 64, 128), 16, (64, 64)
TARGET, LEAST_SHARE = 3, 0.8


def ours(network: Network, turns: Turns, simulations: int) -> Work:
    effort = Effort(simulations, candidates=CANDIDATES, noisy=True)
    return lambda: search(turns, network.judge, effort).simulations.sum()


def peer(network: Network, turns: Turns, simulations: int) -> Work:
    import jax
    import jax.numpy as jnp
    import mctx

    linears = [part for part in network.modules() if isinstance(part, torch.nn.Linear)]
    layers = [(jnp.array(part.weight.numpy().T), jnp.array(part.bias.numpy())) for part in linears]
    lines = jnp.array(np.unique(LINES_THROUGH)[None] >> np.arange(CELLS)[:, None] & 1, jnp.float32)

    def judge(boards: jax.Array) -> dict[str, jax.Array]:
        """A board is (cells, 2): the mover's marks, and the other side's."""
        features = boards.reshape(len(boards), -1)
        for weights, bias in layers[:-1]:
            features = jax.nn.relu(features @ weights + bias)
        outputs = features @ layers[-1][0] + layers[-1][1]
        logits = jnp.where(boards.any(axis=2), -1e9, outputs[:, :-1])
        return {"prior_logits": logits, "value": outputs[:, -1]}

    def step(_: None, key: jax.Array, actions: jax.Array, boards: jax.Array) -> tuple:
        marks = boards[..., 0] + jax.nn.one_hot(actions, CELLS)
        won, boards = (marks @ lines == 4).any(axis=1), jnp.stack([boards[..., 1], marks], axis=2)
        goes_on = ~won & ~boards.any(axis=2).all(axis=1)
        paid = {"reward": won * 1.0, "discount": goes_on * -1.0}
        return mctx.RecurrentFnOutput(**paid, **judge(boards)), boards

    @jax.jit
    def think(boards: jax.Array) -> tuple[jax.Array, jax.Array]:
        root, taken = mctx.RootFnOutput(**judge(boards), embedding=boards), boards.any(axis=2)
        options = {"invalid_actions": taken, "max_num_considered_actions": CANDIDATES}
        found = mctx.gumbel_muzero_policy(
            None, jax.random.key(0), root, step, simulations, **options
        )
        return found.action, found.action_weights

    boards = jnp.array(turns.observations.reshape(BATCH, CELLS, 2), jnp.float32)
    _, values = network.judge(turns.observations, turns.legal)
    assert np.allclose(judge(boards)["value"], values, atol=1e-4), "The networks differ."
    return lambda: jax.block_until_ready(think(boards)) and BATCH * simulations


def forest() -> None:
    game, seeds = find_game("forest"), np.arange(BATCH)
    settings, batch = resolve(read_recipe("forest-alphazero")), game.batch(seeds)
    batch.wander(seeds, seeds % (settings.alphazero.opening_steps + 1), seeds)
    turns = Turns.of(batch, *batch.waiting(), derive(seeds, 0))
    for hidden, budget in itertools.product((SMALL, settings.network.hidden), BUDGETS):
        network = Network(game, Architecture(hidden=hidden)).requires_grad_(False)
        sides = {"Sparring": ours(network, turns, budget), "mctx": peer(network, turns, budget)}
        title = f"Simulations a second on one core, {budget} a move, layers {hidden}"
        compare(title, rates(sides, seconds=2), "Sparring", TARGET)


def chess() -> None:
    """All that the runner of `chess-alphazero` does to gather batches, against its passes alone."""
    settings, marks = resolve(read_recipe("chess-alphazero")), []
    with ray_session(0):
        algorithm = AlphaZero.build(find_game("chess"), settings, runners=0)
        algorithm._sample()
        network = algorithm.env_runner.module["default_policy"].network
        network.register_forward_pre_hook(lambda *_: marks.append(-time.perf_counter()))
        network.register_forward_hook(lambda *_: marks.append(time.perf_counter()))
        began = time.perf_counter()
        for _ in range(10):
            algorithm._sample()
        share = sum(marks) / (time.perf_counter() - began)
        algorithm.stop()
    print(f"Chess self-play in the network, on {torch.get_num_threads()} threads: {share:.1%}")
    print(f"  target {LEAST_SHARE:.0%}: {'met' if share >= LEAST_SHARE else 'MISSED'}\n")


def main() -> None:
    chess()
    pin_to_one_core()
    torch.set_num_threads(1)
    chess()
    forest()


if __name__ == "__main__":
    main()
