# PPO self-play on Forest: a strong player in a minute on two cores.
# docs/settings.md explains every key.
game: forest
time: 60s

network:
  hidden: [128, 128]

ppo:
  batch_size: 16384
  minibatch_size: 2048
  epochs: 2
  learning_rate: 0.002
  gae_lambda: 0.7
  # Far above the usual: self-play must keep making mistakes, or it never sees how to punish them.
  entropy: 0.15

self_play:
  save_steps: 500000
  swap_steps: 100000
  window: 10
  play_against_latest_model_ratio: 0.8
  # Self-play alone learns to hold the draw. Games against `random` teach it to set traps too.
  baselines:
    random: 0.25

rating:
  # Players from weak to perfect, so that every snapshot has someone near its own strength.
  anchors: [random, "mcts:50", table]
  games: 200
