# A small network learns the value of the grid that a piece leaves behind.
game: tetris
algorithm: afterstate
time: 30m
games_per_runner: 256

network:
  hidden: [128, 48]

afterstate:
  batch_size: 8192
  minibatch_size: 256
  learning_rate: {0: 0.002, 1: 0.00002}
  gamma: 0.99  # lower, it risks too much for four lines at once. Higher, it finds them late
  td_lambda: 0.7

self_play:
  save_steps: 3000000

rating:
  anchors: [random, dellacherie]
  games: 200
