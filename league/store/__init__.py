"""The folder of a run or a tournament, and the database of its games."""
