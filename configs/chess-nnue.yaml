# A small evaluation under alpha-beta search, learned from the rules and its own games alone.
game: chess
algorithm: nnue
time: 55m
games_per_runner: 64

network:
  kind: nnue
  hidden: [64]

nnue:
  nodes: 600
  batch_size: 4096
  minibatch_size: 1024
  learning_rate: {0: 0.004, 0.1: 0.002, 0.8: 0.0004, 1: 0.00003}
  gamma: 0.999  # so it is better to be nearer the mate
  td_lambda: 0.85
  n_step: 20
  random_openings: 1
  opening_steps: 24  # random moves vary the games, and unbalance them
  capacity: 1500000
  reuse: 4
  weight_decay: 0.3  # a game's luck is easily learned by heart

self_play:
  save_steps: 500000
  play_against_latest_model_ratio: 1

rating:
  peers: 2
  games: 100
  time_share: 0.1

phases:
  - options: {max_plies: 300}
