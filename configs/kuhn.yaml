# PPO self-play on OpenSpiel's Kuhn poker, towards an equilibrium.
game: openspiel:kuhn_poker
time: 2m
games_per_runner: 2048

network:
  hidden: [64, 64]

ppo:
  batch_size: 16384
  minibatch_size: 2048
  epochs: 1
  learning_rate: {0: 0.002, 1: 0.00001}
  gae_lambda: 0.6
  entropy: {0: 0.1, 1: 0.02}
  magnet: 0.3
  magnet_rate: 0.01

self_play:
  save_steps: 4000000
  play_against_latest_model_ratio: 1

rating:
  games: 600
