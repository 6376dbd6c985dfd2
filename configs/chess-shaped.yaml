# The ML-Agents chess project: king capture, piece lists, shaped rewards and no masks in training.
game: chess:rules=king-capture,encoding=pieces,invalid=penalise,shaping=true
time: 10m
mask_actions: false  # it must learn what is legal from the penalty

network:
  hidden: [256, 128]
  one_hot: true

ppo:
  batch_size: 16384
  minibatch_size: 1024
  epochs: 1
  learning_rate: {0: 0.001, 1: 0.0001}
  gamma: 0.99
  gae_lambda: 0.9
  entropy: 0.003

self_play:
  save_steps: 1000000
  swap_steps: 200000
  window: 10
  play_against_latest_model_ratio: 0.5
  baselines: {random: 0.5}

rating:
  games: 200

phases:
  - steps: 2000000
    options:
      starts: {standard: 2, kings-and-rooks: 1, kings-and-pawns: 1}
  - options: {}
