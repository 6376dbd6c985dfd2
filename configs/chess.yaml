# PPO on chess.
game: chess
time: 20m
games_per_runner: 256
network:
  kind: residual
  channels: 24
  blocks: 1
  hidden: [64]
ppo:
  batch_size: 8192
  minibatch_size: 256
  epochs: 1
  learning_rate: {0: 0.002, 1: 0.0001}
  gamma: 0.97
  gae_lambda: 0.8
  entropy: 0.01
self_play:
  save_steps: 300000
  baselines: {random: 1}
rating:
  peers: 0
  games: 200
phases:
  - options:
      max_plies: 200
      shaping: {capture: 10000, valid_action: 0, castling: 0, promotion: 0.05}
