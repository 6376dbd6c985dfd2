# DQN with a convolutional network on 2048's default rules.
game: 2048
algorithm: dqn
time: 40m
bf16: true  # where the processor has it

network:
  kind: conv
  channels: 96
  kernels: [[1, 4], [4, 1]]  # each row and each column, since those are what slide
  hidden: [128, 64]

dqn:
  batch_size: 8192
  minibatch_size: 512
  reuse: 1  # playing a step costs far less than learning from one
  capacity: 1000000
  learning_rate: {0: 0.001, 0.3: 0.0004, 1: 0.000005}
  # A random move can ruin a board. With none at all, though, the values of other moves drift.
  epsilon: {0: 0.2, 0.01: 0.01, 1: 0.002}
  gamma: 0.998  # at 0.99, the end of the game is out of sight until it is too late
  n_step: 5
  target_rate: 0.1

self_play:
  save_steps: 2500000

rating:
  games: 200
