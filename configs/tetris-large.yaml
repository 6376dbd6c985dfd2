# A larger network, whose targets take the mean over the next piece. It trains Tetris's champion.
game: tetris
algorithm: afterstate
time: 1h
games_per_runner: 256

network:
  hidden: [192, 96, 48]

afterstate:
  batch_size: 4096
  minibatch_size: 512
  epochs: 3
  soap: true
  expected_updates: true
  learning_rate: {0: 0.003, 0.15: 0.0015, 1: 0.00001}
  gamma: 0.995  # a horizon of 200 pieces, which is what a game has left on average
  td_lambda: 0.8

self_play:
  save_steps: 1000000

rating:
  anchors: [random, dellacherie]
  games: 200
