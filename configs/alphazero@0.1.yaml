# Plain AlphaZero for any compiled game: give game=NAME, or your own.
algorithm: alphazero
time: 2m
games_per_runner: 256

network:
  hidden: [128, 128]
  one_hot: true

alphazero:
  batch_size: 2048
  minibatch_size: 256
  learning_rate: {0: 0.002, 1: 0.00005}
  gamma: 0.99
  capacity: 40000

self_play:
  save_steps: 200000
  play_against_latest_model_ratio: 1

rating:
  peers: 2
  games: 50
