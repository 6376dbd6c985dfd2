# DQN on the betting game: 50,000 games of self-play, then 50,000 against random-split.
game: betting
algorithm: dqn
games_per_runner: 64  # few at a time, since the budget is in games

network:
  hidden: [128, 128]
  one_hot: true

dqn:
  batch_size: 512
  minibatch_size: 256
  reuse: 8
  learning_rate: {0: 0.001, 0.7: 0.0005, 1: 0.00001}
  epsilon: {0: 1, 0.4: 0.3, 1: 0.1}  # with one-step targets, exploring does not bias them
  gamma: 1
  n_step: 1
  capacity: 150000  # small enough that the games of self-play are gone by the end

self_play:
  save_steps: 50000
  swap_steps: 10000

rating:
  anchors: [random, table]
  games: 400

# It ends as a best response to random-split, which others can exploit. See `betting` for that.
phases:
  - games: 50000
  - games: 50000
    baselines: {random-split: 1}
