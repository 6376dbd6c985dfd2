# AlphaZero on chess, from the rules and the results alone. A CPU takes it only a little way.
game: chess
algorithm: alphazero
time: 20m
games_per_runner: 128

network:
  kind: residual
  channels: 24
  blocks: 2
  hidden: [64]

alphazero:
  batch_size: 2048
  minibatch_size: 256
  learning_rate: {0: 0.003, 0.5: 0.001, 1: 0.00005}
  gamma: 0.97  # so a quick mate is worth more than a slow one
  simulations: 8
  candidates: 4
  opening_steps: 120  # random moves unbalance a position, and cost nothing
  trust: 2  # most games are drawn, so values differ little
  td_lambda: 0.8
  n_step: 12
  capacity: 40000
  reuse: 3

self_play:
  save_steps: 100000
  play_against_latest_model_ratio: 1
  baselines: {random: 0.7}  # two beginners who can see a mate in one hardly ever finish a game

rating:
  peers: 1
  games: 200

phases:
  - options: {max_plies: 200}
