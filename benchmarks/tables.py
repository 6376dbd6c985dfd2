"""Benchmark of n-tuple training with the config `2048`, in moves a second on one core.

Whole iterations are timed, once the four 6-tuples have learned for a while, since a better player
visits more of their entries. The aim is TDL2048's speed as measured on another machine. That
C++ program is not run here.
"""

from benchmarks.timing import Work, pin_to_one_core, rates, reach
from benchmarks.training import build, iteration
from sparring.infra.ray.cluster import ray_session
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import Values, resolve

TARGET = 2_000_000
WARM_STEPS = 30_000_000
SHIPPED = "TD(lambda) with temporal coherence, as shipped"
SET_UPS: dict[str, Values] = {
    SHIPPED: {},
    "plain TD(0)": {"coherence": False, "td_lambda": 0, "step_size": 0.1},
}


def warmed_up(changes: Values) -> Work:
    settings = resolve(read_config("2048") | {f"afterstate.{k}": v for k, v in changes.items()})
    algorithm = build(settings)
    while algorithm.steps < WARM_STEPS:
        algorithm.train()
    return iteration(algorithm)


def main() -> None:
    pin_to_one_core()
    with ray_session(0):
        measured = rates({name: warmed_up(changes) for name, changes in SET_UPS.items()}, seconds=4)
    reach("Moves a second of n-tuple training in 2048", measured, SHIPPED, TARGET)


if __name__ == "__main__":
    main()
