# The betting game by one turn of search: the network learns the solution of each turn's matrix.
game: betting
algorithm: alphazero
time: 8m

network:
  hidden: [128, 128, 128]
  one_hot: true  # one chip more can call for quite another mix of bets

alphazero:
  learning_rate: {0: 0.002, 0.5: 0.0007, 1: 0.000005}
  matching_rounds: 200
  td_lambda: 0  # the matrix's value already averages over the luck of the bets
  n_step: 1
  value_weight: 10  # an error in a value spoils the mix of every turn before it
  epsilon: 0.4  # an opponent can steer towards positions that good play never reaches
  random_openings: 0
  capacity: 30000
  reuse: 2

self_play:
  save_steps: 1000000
  play_against_latest_model_ratio: 1

rating:
  anchors: [random, random-split, table]
  games: 400
