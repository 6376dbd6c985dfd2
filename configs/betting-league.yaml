# AlphaStar's league on the betting game: exploiters find the policy's weaknesses, and it mends them.
game: betting
time: 8m
sample: true

network:
  hidden: [128, 128, 128]
  one_hot: true

# As in `betting`, which gives the reasons. The magnet pulls on the main policy alone.
ppo:
  batch_size: 16384
  minibatch_size: 2048
  epochs: 1
  learning_rate: {0: 0.002, 0.5: 0.0007, 1: 0.000005}
  gae_lambda: 0.3
  entropy: {0: 0.12, 0.5: 0.05, 1: 0.03}
  magnet: 0.5
  magnet_rate: 0.006

# The main policy plays itself, and otherwise those of the pool that it does worst against.
self_play:
  matchmaking: pfsp
  play_against_latest_model_ratio: 0.7
  save_steps: 1500000
  swap_steps: 10000

exploiters:
  main: 0.15
  league: 0.1
  target: 0.6
  steps: 600000

rating:
  anchors: [random, random-split, table]
  games: 400

phases:
  - options: {random_starts: 0.5}
