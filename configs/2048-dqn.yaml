# DQN with a convolutional network on 2048's default rules.
game: 2048
algorithm: dqn
time: 45m
network:
  kind: conv
  channels: 48
  kernels: [[1, 4], [4, 1]]
  hidden: [192, 128]
dqn:
  batch_size: 8192
  minibatch_size: 512
  reuse: 1
  learning_rate: {0: 0.001, 1: 0.00002}
  epsilon: {0: 0.2, 0.05: 0.002, 1: 0}
  n_step: 8
  gamma: 0.99
  capacity: 200000
  target_rate: 0.02
self_play:
  save_steps: 1000000
rating:
  games: 200
