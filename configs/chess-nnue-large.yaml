# The champion's config: `chess-nnue` with a wider layer, and a replay buffer that takes 1.6 GB.
# It starts slowly, so for a run of a few minutes use `chess-nnue`.
game: chess
algorithm: nnue
time: 100m
games_per_runner: 256

network:
  kind: nnue
  hidden: [192]

nnue:
  nodes: 600
  soft_limit: true
  batch_size: 8192
  minibatch_size: 2048
  learning_rate: {0: 0.005, 0.1: 0.0016, 0.5: 0.0004, 1: 0.00001}
  gamma: 0.999  # so it is better to be nearer the mate
  td_lambda: 0.85
  n_step: 20
  random_openings: 1
  opening_steps: 20  # random moves vary the games, and unbalance them
  capacity: 16000000
  reuse: 32
  weight_decay: 0.3  # a game's luck is easily learned by heart

self_play:
  save_steps: 1000000
  play_against_latest_model_ratio: 1

rating:
  peers: 2
  games: 100
  time_share: 0.02

phases:
  - options: {max_plies: 300}
