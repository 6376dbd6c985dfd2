# The ML-Agents chess project: king capture, piece lists, shaped rewards and no masks in training.
game: chess:rules=king-capture,encoding=pieces,invalid=penalise,shaping=true
time: 8m
games_per_runner: 128
mask_actions: false  # it must learn what is legal from the penalty

network:
  hidden: [256, 128]
  one_hot: true

ppo:
  batch_size: 8192
  minibatch_size: 512
  epochs: 1
  learning_rate: {0: 0.002, 1: 0.0001}
  gamma: 0.98
  gae_lambda: 0.6
  entropy: 0.02  # with much less, it gets stuck on one invalid move, and repeats it

self_play:
  save_steps: 500000
  swap_steps: 200000
  window: 10
  play_against_latest_model_ratio: 0.5
  baselines: {random: 0.5}

rating:
  games: 400

# Beside a result of 1, the game's own penalty of 0.00005 teaches nothing, so training raises it.
# It also allows fewer attempts, or a side that is losing would fill the batches with them.
phases:
  - steps: 1000000
    options:
      starts: {standard: 2, kings-and-rooks: 1, kings-and-pawns: 1}
      shaping: {invalid_action: -0.01}
      max_attempts: 400
  - options:
      shaping: {invalid_action: -0.01}
      max_attempts: 400
