# PPO self-play on the betting game, to a mixed strategy that is hard to exploit.
game: betting
time: 8m
sample: true  # always making its likeliest bet, any policy is easy to beat

network:
  hidden: [128, 128, 128]
  one_hot: true  # one chip more can call for quite another mix of bets

ppo:
  batch_size: 16384
  minibatch_size: 2048
  epochs: 1
  learning_rate: {0: 0.002, 0.5: 0.0007, 1: 0.000005}
  gae_lambda: 0.3  # most of a result is the luck of later bets, which the value head averages out
  # Some entropy stays to the end, since a bet whose probability has fallen to 0 never comes back.
  entropy: {0: 0.12, 0.5: 0.05, 1: 0.03}
  # Without the magnet, each policy is the answer to the last, as in rock-paper-scissors.
  magnet: 0.5
  magnet_rate: 0.006

self_play:
  save_steps: 2500000
  play_against_latest_model_ratio: 1

rating:
  anchors: [random, random-split, table]
  games: 400

phases:
  # An opponent can steer towards positions that self-play seldom reaches, so start in them too.
  - options: {random_starts: 0.5}
