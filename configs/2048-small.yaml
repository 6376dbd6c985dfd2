# Tables small enough to ship: this trains 2048's champion.
game: 2048:rules=standard
algorithm: afterstate
time: 6m

network:
  kind: tuples
  tuples: [[0, 1, 2, 3, 4], [4, 5, 6, 7, 8], [0, 1, 4, 5], [1, 2, 5, 6], [5, 6, 9, 10]]

afterstate:
  batch_size: 1000000
  td_lambda: 0.5
  optimism: 80000  # without it, small tables soon settle for less

self_play:
  save_steps: 50000000

rating:
  games: 200
