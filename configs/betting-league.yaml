# AlphaStar's league on the betting game: exploiters find the policy's weaknesses, and it mends them.
game: betting
time: 8m
sample: true

network:
  hidden: [128, 128]
  one_hot: true

ppo:
  batch_size: 8192
  minibatch_size: 1024
  epochs: 1
  learning_rate: {0: 0.002, 0.5: 0.0007, 1: 0.00002}
  gae_lambda: 0.3
  entropy: {0: 0.12, 0.5: 0.05, 1: 0.03}
  magnet: 0.5  # for the main policy alone
  magnet_rate: 0.004

# The main policy plays itself, and otherwise those of the pool that it does worst against.
self_play:
  matchmaking: pfsp
  play_against_latest_model_ratio: 0.5
  save_steps: 1500000
  swap_steps: 10000

exploiters:
  main: 0.2
  league: 0.1
  target: 0.65
  steps: 400000

rating:
  anchors: [random, random-split, table]
  games: 400
