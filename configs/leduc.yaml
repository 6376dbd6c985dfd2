# PPO self-play on OpenSpiel's Leduc poker, towards an equilibrium.
game: openspiel:leduc_poker
time: 10m
games_per_runner: 2048

network:
  hidden: [64, 64, 64]

ppo:
  batch_size: 8192
  minibatch_size: 8192
  epochs: 1
  # A best response steers into states that self-play seldom reaches. Only large steps fit those.
  learning_rate: {0: 0.012, 0.5: 0.004, 1: 0.00001}
  gae_lambda: 0.8
  value_weight: 0.2
  # Magnetic mirror descent: the entropy is annealed, and the magnet follows the policy slowly.
  entropy: {0: 0.13, 1: 0.025}
  magnet: 0.3
  magnet_rate: 0.0008

self_play:
  save_steps: 8000000
  play_against_latest_model_ratio: 1

rating:
  games: 600
