"""The settings and notes that the trials of environments and of compiled games share."""

from sparring.envs.game import Game

TRIAL_GAMES = 8
STICKINESS = (0.0, 0.5, 0.9, 0.98)
"""Probabilities of repeating an action. Sticky actions reach states that a random walk does not."""

IGNORES_SEED = (
    "The game does not follow its seed: the same seed and actions gave another game. So recorded "
    "games cannot be replayed, and a change in its rules goes unnoticed."
)
SHARES_STATE = (
    "Copies of the environment affect each other, as they do through a global random generator. "
    "Games are played side by side, so recorded games cannot be replayed. Keep all state in self."
)
NO_REWARD = (
    "No random trial game paid a reward. Unless other play earns one, {consequence}, and the "
    "results say nothing about the players."
)


def follows_seed(game: Game) -> bool:
    """Return whether the trials found that a seed and the actions give the same game again."""
    return not {IGNORES_SEED, SHARES_STATE} & set(game.notes)


def consequence(seats: int) -> str:
    """Return what it means for the results that a game pays nothing."""
    return "every score is 0" if seats == 1 else "every game is a draw"
