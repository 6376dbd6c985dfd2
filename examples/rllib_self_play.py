"""Train Forest as any RLlib algorithm is trained, and then sweep its learning rate with Tune.

Run it as `python examples/rllib_self_play.py [STEPS]`. It writes to `./rllib_example`.
"""

import sys
from pathlib import Path

from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm

from sparring.league import tournament
from sparring.trainers.rllib import SelfPlayPPOConfig

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
folder = Path("rllib_example").resolve()

config = (
    SelfPlayPPOConfig()
    .environment("forest")
    .training(lr=2e-3, entropy_coeff=0.15, lambda_=0.7, train_batch_size=8192)
    .rl_module(model_config={"fcnet_hiddens": [128, 128]})
    .self_play(window=5, save_steps=steps // 4, baselines={"random": 0.25})
    .rating(time_share=1)
)


def train_until(algo: Algorithm, total: int) -> None:
    result = algo.train()
    while result["num_env_steps_sampled_lifetime"] < total:
        result = algo.train()
    league = result["league"]
    print(f"Elo {league['elo']:.0f} at step {league['rated_step']:,}")


algo = config.build_algo()  # which starts a local Ray, since none is running
train_until(algo, steps // 2)
checkpoint = algo.save_to_path(folder / "checkpoint")
algo.stop()

algo = Algorithm.from_checkpoint(checkpoint)  # with its counters, its schedules and its league
train_until(algo, steps)
print(f"Optimal moves: {algo.evaluate()['optimal_move_rate']:.0%}")
algo.save_snapshot(snapshot := folder / "forest.safetensors")
algo.stop()

standings = tournament("forest", [str(snapshot), "mcts:50", "random"], workers=0, home=folder)
for player in standings.players:
    print(f"{player.elo:6.0f}  {Path(player.name).name}")

trials = tune.Tuner(
    config.algo_class,
    param_space=config.training(lr=tune.grid_search([3e-4, 3e-3])),
    tune_config=tune.TuneConfig(metric="league/optimal_move_rate", mode="max"),
    run_config=tune.RunConfig(
        storage_path=str(folder), stop={"num_env_steps_sampled_lifetime": steps // 2}, verbose=0
    ),
).fit()
print(f"Best learning rate: {trials.get_best_result().config['lr']}")
