"""TD(lambda) learning of afterstate values (Szubert and Jaśkowski, 2014), for a single player.

The values are a network's (`runner.py`, `learner.py`), or n-tuple tables' (`tables.py`).
"""
