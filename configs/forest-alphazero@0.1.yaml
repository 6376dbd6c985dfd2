# AlphaZero on Forest: near-perfect play without search, in ten minutes on two cores.
game: forest
algorithm: alphazero
time: 9m30s

network:
  hidden: [256, 256, 256]

alphazero:
  batch_size: 8192
  learning_rate: {0: 0.002, 0.5: 0.001, 1: 0.00001}
  simulations: 16
  # Good play only ever draws. It must also know the positions that mistakes lead to.
  random_openings: 0.9
  opening_steps: 11
  n_step: 1

self_play:
  save_steps: 500000
  play_against_latest_model_ratio: 1

rating:
  anchors: [random, "mcts:50", table]
  games: 200
