# Eight 6-tuples, as chosen by Matsuzaki (2016). Each move takes twice as long, and teaches more.
game: 2048:rules=standard
algorithm: afterstate
time: 90m

network:
  kind: tuples
  tuples:
    - [0, 1, 2, 4, 5, 6]
    - [4, 5, 6, 7, 8, 9]
    - [0, 1, 2, 3, 4, 5]
    - [2, 3, 4, 5, 6, 9]
    - [0, 1, 2, 5, 9, 10]
    - [3, 4, 5, 6, 7, 8]
    - [1, 3, 4, 5, 6, 7]
    - [0, 1, 4, 8, 9, 10]

afterstate:
  batch_size: 2000000
  td_lambda: 0.5

self_play:
  save_steps: 500000000
  window: 2
  keep: 4  # each takes over a hundred megabytes

rating:
  games: 100
