# Plain PPO for any game: give game=NAME, or your own.
time: 2m
games_per_runner: 64

network:
  hidden: [128, 128]

ppo:
  batch_size: 4096
  minibatch_size: 256
  epochs: 4
  learning_rate: {0: 0.001, 1: 0.00005}
  gamma: 0.99
  gae_lambda: 0.9
  entropy: {0: 0.03, 1: 0.005}

# In a single-player game, only save_steps applies.
self_play:
  save_steps: 200000
  swap_steps: 20000
  baselines: {random: 0.25}

rating:
  peers: 2
  games: 50
