# AlphaZero on Connect Four: see docs/connect-four.md.
game: connect_four.py:ConnectFour
algorithm: alphazero
time: 10m

network:
  kind: conv
  kernels: [[4, 4]]  # which hold a line of four in any direction
  channels: 40
  hidden: [128, 96]

alphazero:
  learning_rate: {0: 0.004, 1: 0.00002}
  value_weight: 3  # a long search rests more on the values than on the policy
  td_lambda: 0.7
  n_step: 8
  capacity: 400000
  reuse: 3
  # It must also know the positions that mistakes lead to.
  random_openings: 0.9
  opening_steps: 20

self_play:
  save_steps: 1000000
  play_against_latest_model_ratio: 1

rating:
  anchors: [random, "mcts:100"]
  peers: 2
  games: 100
