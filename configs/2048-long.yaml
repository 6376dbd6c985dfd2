# The tables of `2048`, with what helps them in a longer run.
game: 2048:rules=standard
algorithm: afterstate
time: 90m

network:
  kind: tuples
  tuples: [[0, 1, 2, 3, 4, 5], [4, 5, 6, 7, 8, 9], [0, 1, 2, 4, 5, 6], [4, 5, 6, 8, 9, 10]]

afterstate:
  batch_size: 1000000
  td_lambda: 0.5
  step_size: {0: 1, 0.6: 1, 1: 0.1}
  restarts: 3
  # These favour large tiles in cell 0, and so in every corner. Without them, a run can settle
  # for keeping its largest tile on an edge, and stall.
  initial_values: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768]

self_play:
  save_steps: 500000000
  window: 2
  keep: 5  # each takes over a hundred megabytes

rating:
  games: 100
