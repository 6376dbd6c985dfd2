"""A test of what the networks, the losses and the evaluator import."""

from support.runs import python


def test_networks_losses_and_the_evaluator_need_only_torch_and_numpy():
    """They must run on a GPU machine that has only torch and numpy."""
    code = """
import importlib, sys, numpy.typing, torch
before = set(sys.modules)
for name in sys.argv[1:]:
    importlib.import_module(f"sparring.{name}")
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    networks = (f"players.networks.{name}" for name in ("evaluator", "network", "bodies", "nnue"))
    losses = (f"trainers.algorithms.{name}.loss" for name in ("ppo", "dqn", "alphazero"))
    assert python(code, *networks, *losses, "trainers.learning.adam") == "sparring"
