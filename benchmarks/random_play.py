"""Benchmark of random play on one core, against the fastest peer for each game.

Every step makes an observation and a mask, picks a legal action at random, and restarts the game if
it is over. Each side that steps in batches gets the best of the same batch sizes. The JAX peers run
many steps in one compiled call, choice of action included, and never pay for dealing a new game.
Ours is timed both in such a loop and through `Batch`, which returns to Python after every step.
"""

import functools
import itertools
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.timing import Work, compare, fastest, pin_to_one_core, rates
from sparring.core.arrays import Bools, Bytes, Floats, Ints
from sparring.core.jit import compiled
from sparring.core.seeds import mix, random_int
from sparring.envs.compiled.rules import Rules, play
from sparring.envs.registry import find_game
from sparring.envs.state import MOVERS, NOBODY, RNG_STATE, copy_state, sole_mover

BATCH_SIZES = (64, 256, 1_024, 4_096)
STEPS_PER_CALL = 32
TARGET = 10


def batched(game: str, size: int) -> Work:
    """Return work that steps a `Batch` as env runners do, returning to Python after each step."""
    batch = find_game(game).batch(np.arange(size))
    rows, seats, actions = np.arange(size), np.zeros(size, np.int64), batch.legal_counts.copy()
    steps = 0

    def work() -> int:
        nonlocal steps
        _pick_all(batch.legal, batch.legal_counts, steps, seats, actions)
        batch.observe(rows, seats)
        batch.masks(rows, seats)
        batch.step(actions)
        steps += size
        if len(finished := np.flatnonzero(batch.over)):
            batch.reset(finished, steps + finished)
        return size

    return work


@compiled
def _pick_all(legal: Ints, counts: Ints, seed: int, seats: Ints, actions: Ints) -> None:
    for row in range(len(legal)):
        seat = seats[row] = int(counts[row, 0] == 0)
        actions[row, seat] = legal[row, seat, random_int(seed + row, counts[row, seat])]


def looped(spec: str, size: int) -> Work:
    """Return work that steps the rules in a compiled loop, as the JAX peers are run."""
    game = find_game(spec)
    batch, rows = game.batch(np.arange(size)), np.arange(size)
    start = np.atleast_2d(game.start(rows))[0]
    obs = batch.observe(rows, 0 * rows).reshape(size, -1).view(np.uint8)
    masks, seeds = batch.masks(rows, 0 * rows), itertools.count()
    scratch = batch.legal[0, 0], batch.legal_counts[0], np.zeros(game.seats)

    def work() -> int:
        _play_all(game.logic, batch.states, start, next(seeds), obs, masks, *scratch)
        return STEPS_PER_CALL * size

    return work


@compiled
def _play_all(
    rules: Rules,
    states: Ints,
    start: Ints,
    seed: int,
    observations: Bytes,
    masks: Bools,
    legal: Ints,
    actions: Ints,
    rewards: Floats,
) -> None:
    for step in range(STEPS_PER_CALL):
        first_seed = mix(seed, step)
        for row in range(len(states)):
            state, obs, mask = states[row], observations[row], masks[row]
            obs.fill(0)
            mask.fill(False)
            seat = sole_mover(state)
            rules.observe(state, seat, obs)
            count = rules.legal(state, seat, legal)
            for index in range(count):
                mask[legal[index]] = True
            actions[seat] = legal[random_int(first_seed + row, count)]
            play(rules, state, actions, rewards)
            if state[MOVERS] == NOBODY:
                copy_state(start, state)
                state[RNG_STATE] = mix(first_seed, row)
                rules.deal(state)


def open_spiel_chess() -> Work:
    """Return work that plays one OpenSpiel game, with legal actions in place of a costlier mask."""
    import pyspiel
    from open_spiel.python.observation import make_observation

    game, generator = pyspiel.load_game("chess"), random.Random(0)
    observation = make_observation(game)  # writes into one array, and so makes no Python list

    def work() -> int:
        state, steps = game.new_initial_state(), 0
        while not state.is_terminal():
            observation.set_from(state, state.current_player())
            state.apply_action(generator.choice(state.legal_actions()))
            steps += 1
        return steps

    return work


def pgx_2048(size: int) -> Work:
    import jax
    import pgx

    env = pgx.make("2048")

    def step(state: Any, key: Any) -> Any:
        pick, chance = jax.random.split(key)
        return env.step(state, _pick(pick, state.legal_action_mask), chance)

    return _scanned(env.init, step, lambda state: state.terminated, size)


def jumanji_tetris(size: int) -> Work:
    import jax.numpy as jnp
    from jumanji.environments import Tetris

    env = Tetris()

    def step(game: Any, key: Any) -> Any:
        state, _ = game
        action = jnp.divmod(_pick(key, state.action_mask.ravel()), env.num_cols)
        return env.step(state, jnp.stack(action))

    return _scanned(env.reset, step, lambda game: game[1].last(), size)


def _pick(key: Any, mask: Any) -> Any:
    """Return a uniformly random legal action, drawn with one random number."""
    import jax

    totals = mask.cumsum()
    return (totals <= jax.random.uniform(key) * totals[-1]).sum()


def _scanned(
    start: Callable[..., Any], step: Callable[..., Any], over: Callable[..., Any], size: int
) -> Work:
    """Return work that steps a batch of JAX games. Each restarts from a saved first state."""
    import jax

    def one_step(game: Any, first: Any, key: Any) -> Any:
        game = step(game, key)
        return jax.tree.map(functools.partial(jax.numpy.where, over(game)), first, game)

    @jax.jit
    def steps(games: Any, key: Any) -> Any:
        def body(games: Any, keys: Any) -> Any:
            return jax.vmap(one_step)(games, firsts, keys), None

        keys = jax.random.split(key, (STEPS_PER_CALL, size))
        return jax.lax.scan(body, games, keys)[0], jax.random.fold_in(key, 1)

    firsts = jax.jit(jax.vmap(start))(jax.random.split(jax.random.key(0), size))
    carried = firsts, jax.random.key(1)

    def work() -> int:
        nonlocal carried
        carried = jax.block_until_ready(steps(*carried))
        return STEPS_PER_CALL * size

    return work


def _best(name: str, build: Callable[[int], Work]) -> dict[str, Work]:
    return fastest({f"{name}, batches of {size:,}": build(size) for size in BATCH_SIZES})


def main() -> None:
    pin_to_one_core()  # before JAX is imported, which starts its threads
    peers = {
        "chess": lambda: {"OpenSpiel": open_spiel_chess()},
        "2048:rules=standard": lambda: _best("pgx", pgx_2048),
        "tetris": lambda: _best("Jumanji", jumanji_tetris),
    }
    for game, peer in peers.items():
        looping = _best("Sparring, compiled loop", functools.partial(looped, game))
        stepping = _best("Sparring, a step a call", functools.partial(batched, game))
        theirs = peer()
        measured = rates(looping | stepping | theirs, seconds=1.5)
        for (name,) in (looping, stepping):
            pair = {each: measured[each] for each in (name, *theirs)}
            compare(f"Random steps a second, {game}", pair, name, TARGET)


if __name__ == "__main__":
    main()
