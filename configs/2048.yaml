# N-tuple tables learn the value of the board after a slide, under the standard rules.
game: 2048:rules=standard
algorithm: afterstate
time: 30m

network:
  kind: tuples  # cells are numbered row by row, and each tuple also counts turned and mirrored
  tuples: [[0, 1, 2, 3, 4, 5], [4, 5, 6, 7, 8, 9], [0, 1, 2, 4, 5, 6], [4, 5, 6, 8, 9, 10]]

afterstate:
  batch_size: 1000000
  td_lambda: 0.5
  optimism: 0  # tables of this size lose by exploring, in a run as short as this

self_play:
  save_steps: 100000000
  window: 2
  keep: 5  # each takes tens of megabytes

rating:
  games: 100
