# Plain DQN for any game: give game=NAME, or your own.
algorithm: dqn
time: 2m
games_per_runner: 64

network:
  hidden: [128, 128]

dqn:
  batch_size: 1024
  minibatch_size: 256
  reuse: 4
  learning_rate: {0: 0.001, 1: 0.00005}
  epsilon: {0: 1, 0.2: 0.05, 1: 0.01}

# In a single-player game, only save_steps applies.
self_play:
  save_steps: 200000
  swap_steps: 20000
  baselines: {random: 0.25}

rating:
  peers: 2
  games: 50
