# PPO on chess with a small residual network: against random at first, then against itself too.
game: chess
time: 12m
games_per_runner: 128

network:
  kind: residual
  channels: 16
  blocks: 2
  hidden: [64]

ppo:
  batch_size: 4096
  minibatch_size: 256
  epochs: 1
  learning_rate: {0: 0.003, 0.4: 0.001, 1: 0.00005}
  gamma: 0.98  # so a quick mate is worth more than a slow one
  gae_lambda: 0.85
  entropy: 0.02

self_play:
  save_steps: 300000
  swap_steps: 50000
  baselines: {random: 0.9}  # games against itself are long, and give steps for both sides

rating:
  peers: 1
  games: 100

# A beginner seldom mates, so in training a capture pays too: 0.01 for a pawn, 0.09 for a queen.
phases:
  - steps: 1000000
    baselines: {random: 1}
    options:
      max_plies: 200
      shaping: {win: 2, capture: 10000, promotion: 0.05, valid_action: 0, castling: 0}
  - options:
      max_plies: 200
      shaping: {win: 2, loss: -2, capture: 10000, promotion: 0.05, valid_action: 0, castling: 0}
