"""OpenSpiel's games (Lanctot et al., 2019), played through `pyspiel`.

`game.py` is the record that is stored, and needs no `pyspiel`. The other modules do.
"""
