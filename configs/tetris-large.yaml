# A deeper network of afterstates, which looks further ahead: this trains Tetris's champion.
game: tetris
algorithm: afterstate
time: 50m
games_per_runner: 256

network:
  hidden: [256, 64, 32]

afterstate:
  batch_size: 8192
  minibatch_size: 512
  epochs: 3  # choosing a move values every placement, and so costs more than learning from it
  learning_rate: {0: 0.002, 0.5: 0.0007, 1: 0.00001}
  gamma: 0.995
  td_lambda: 0.7

self_play:
  save_steps: 10000000

rating:
  anchors: [random, dellacherie]
  games: 100
