# PPO self-play on Forest: a strong player in a minute on two cores.
game: forest
time: 60s

network:
  hidden: [128, 128]

ppo:
  batch_size: 16384
  minibatch_size: 2048
  epochs: 2
  learning_rate: 0.002
  gae_lambda: 0.7
  entropy: 0.15

self_play:
  save_steps: 1000000
  swap_steps: 100000
  window: 10
  play_against_latest_model_ratio: 0.8

rating:
  anchors: [random, "mcts:50", table]
  games: 200
