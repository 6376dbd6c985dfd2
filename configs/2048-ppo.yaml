# PPO with a convolutional network on 2048's default rules.
game: 2048
time: 5m
bf16: true  # where the processor has it

network:
  kind: conv
  channels: 48
  kernels: [[1, 4], [4, 1]]  # each row and each column, since those are what slide
  hidden: [192, 128]

ppo:
  batch_size: 8192
  minibatch_size: 512
  epochs: 1
  learning_rate: {0: 0.001, 1: 0.00002}
  gamma: 0.99
  gae_lambda: 0.85
  entropy: {0: 0.01, 1: 0.001}

self_play:
  save_steps: 1000000

rating:
  games: 200
