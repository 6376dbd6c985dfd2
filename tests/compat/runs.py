"""Tiny runs: one for each algorithm, each kind of network, and each kind of user's code."""

from typing import NamedTuple

COMMON = {
    "time": None,
    "steps": 1500,
    "workers": 0,
    "games_per_runner": 16,
    "self_play.save_steps": 1000,
    "rating.anchors": ["random"],
    "rating.games": 4,
    "rating.peers": 1,
    "rating.time_share": 1,
}
SMALL = {"network.hidden": [8]}
PPO = {"ppo.batch_size": 512, "ppo.minibatch_size": 256, "ppo.epochs": 1, "ppo.learning_rate": 0.05}
DQN = {"dqn.batch_size": 512, "dqn.warmup_steps": 512, "dqn.capacity": 10_000}
ZERO = {"alphazero.batch_size": 512, "alphazero.capacity": 10_000}
AFTERSTATE = {"afterstate.batch_size": 512}
RESIDUAL = {"network.kind": "residual", "network.channels": 4, "network.blocks": 1}
SAMPLED = "", ",sample=true"


class Run(NamedTuple):
    config: str
    game: str
    changes: dict
    options: tuple[str, ...] = ("",)
    """The player options with which its last snapshot is tried."""

    @property
    def overrides(self):
        return {"game": self.game} | COMMON | self.changes


RUNS = {
    "ppo": Run(
        "forest",
        "forest",
        SMALL | PPO | {"mask_actions": False, "self_play.initial_elo": 1200, "device": "cpu"},
        ("", ",sample=true", ",sims=8", ",sims=8,root=gumbel"),
    ),
    "league": Run(
        "betting-league",
        "betting",
        SMALL
        | PPO
        | {
            "steps": 6000,
            "self_play.save_steps": 2000,
            "self_play.swap_steps": 1500,
            "rating.anchors": ["random", "random-split", "table"],
            "exploiters.main": 0.3,
            "exploiters.league": 0.3,
            "exploiters.steps": 1000,
            "exploiters.start": "first",
            "phases": [{"steps": 1000, "options": {"random_starts": 0.5}}, {"games": 10**6}],
        },
        (",sample=false", ""),
    ),
    "dqn": Run(
        "dqn",
        "betting:chips=8",
        SMALL
        | DQN
        | {
            "network.one_hot": True,
            "dqn.learning_rate": 0.02,
            "dqn.reuse": 16,
            "self_play.matchmaking": "latest",
            "self_play.team_change": 700,
        },
    ),
    "conv": Run(
        "2048-dqn",
        "2048",
        SMALL | DQN | {"network.channels": 2, "dqn.dueling": False, "bf16": False},
    ),
    "zero": Run("forest-alphazero", "forest", SMALL | ZERO | RESIDUAL, ("", ",sims=8")),
    "matrix": Run("betting-search", "betting", SMALL | ZERO, ("", ",sims=20")),
    "planes": Run(
        "chess-alphazero",
        "chess:max_plies=20",
        SMALL
        | RESIDUAL
        | {
            "steps": 100,
            "phases": [],
            "alphazero.batch_size": 64,
            "alphazero.capacity": 2000,
            "alphazero.opening_steps": 4,
        },
    ),
    "tables": Run(
        "2048-small",
        "2048:rules=standard",
        AFTERSTATE | {"network.tuples": [[0, 1, 2], [0, 1, 4]], "afterstate.optimism": 100},
        ("", ",depth=2"),
    ),
    "tetris": Run("tetris", "tetris", SMALL | AFTERSTATE),
    "nnue": Run(
        "chess-nnue",
        "chess:max_plies=60",
        SMALL
        | {"steps": 600, "phases": [], "nnue.nodes": 30, "nnue.batch_size": 256}
        | {"nnue.capacity": 10_000},
        ("", ",nodes=200"),
    ),
    "nim": Run(
        "ppo",
        "nim.py:Nim",
        PPO | {"network.kind": "net.py:Net"},
        (",network=net.py:Net", ",network=net.py:Net,sample=true"),
    ),
    "plain": Run(
        "ppo", "nim.py:Nim", SMALL | PPO | {"ppo.learning_rate": 0.01, "ppo.epochs": 8}, SAMPLED
    ),
    "seats": Run("ppo", "nim.py:Nim,stones=9,per_seat=true", SMALL | PPO, SAMPLED),
    "parallel": Run("ppo", "pettingzoo:classic/rps-v2", SMALL | PPO, SAMPLED),
    "cartpole": Run("ppo", "gymnasium:CartPole-v1", SMALL | PPO, SAMPLED),
    "stones": Run("alphazero", "stones.py:Stones,stones=14", SMALL | ZERO, ("", ",sims=8")),
    "dice": Run(
        "2048-small",
        "dice.py:Dice",
        AFTERSTATE
        | {"network.tuples": [[0]], "afterstate.optimism": 10, "afterstate.step_size": 0.1},
    ),
}
