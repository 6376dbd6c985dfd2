# PPO on Tetris, with dellacherie beside it in the report.
game: tetris
time: 5m

network:
  hidden: [256, 256]

ppo:
  batch_size: 8192
  minibatch_size: 512
  epochs: 1
  learning_rate: {0: 0.002, 1: 0.00005}
  gamma: 0.98
  gae_lambda: 0.8
  entropy: {0: 0.02, 1: 0.002}

self_play:
  save_steps: 1000000

rating:
  anchors: [random, dellacherie]
  games: 200
