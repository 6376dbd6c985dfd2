# PPO self-play on the betting game, to a mixed strategy that is hard to exploit.
game: betting
time: 5m
sample: true

network:
  hidden: [128, 128]
  thermometer: true

ppo:
  batch_size: 16384
  minibatch_size: 2048
  epochs: 1
  learning_rate: {0: 0.002, 1: 0.00002}
  gae_lambda: 0.5
  entropy: {0: 0.1, 1: 0.01}
  magnet: 0.2
  magnet_rate: 0.01

self_play:
  save_steps: 2000000
  play_against_latest_model_ratio: 1

rating:
  anchors: [random, random-split, table]
  games: 400

phases:
  - options: {random_starts: 0.4}
