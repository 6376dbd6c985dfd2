"""Moves a second on one core, while the four 6-tuples of the config `2048` learn.

Each is a whole iteration of the trainer, once the tables have learned for a while, since a better
player visits more of them. The aim is TDL2048's speed as measured on another machine. That C++
program is not run here.
"""

from benchmarks.timing import Work, pin_to_one_core, rates, reach
from sparring.envs.registry import find_game
from sparring.infra.cluster import ray_session
from sparring.trainers.afterstate.tables import TableTD
from sparring.trainers.recipes import Values, read_recipe, resolve

TARGET = 2_000_000
WARM_STEPS = 30_000_000
SHIPPED = "TD(lambda) with temporal coherence, as shipped"
SET_UPS: dict[str, Values] = {
    SHIPPED: {},
    "plain TD(0)": {"coherence": False, "td_lambda": 0, "step_size": 0.1},
}


def iteration(changes: Values) -> Work:
    settings = resolve(read_recipe("2048") | {f"afterstate.{k}": v for k, v in changes.items()})
    algorithm = TableTD.build(find_game(settings.game), settings, 0)
    while algorithm.steps < WARM_STEPS:
        algorithm.train()

    def work() -> float:
        before = algorithm.steps
        algorithm.train()
        return algorithm.steps - before

    return work


def main() -> None:
    pin_to_one_core()
    with ray_session(0):
        measured = rates({name: iteration(own) for name, own in SET_UPS.items()}, seconds=4)
    reach("Moves a second of n-tuple training in 2048", measured, SHIPPED, TARGET)


if __name__ == "__main__":
    main()
