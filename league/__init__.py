"""The snapshot pool, matchmaking, tournaments, ratings and reports."""

from sparring.league.ratings import Rating, Standings, rate
from sparring.league.scores import MeanScore
from sparring.league.tournaments import TournamentResult, tournament

__all__ = ["MeanScore", "Rating", "Standings", "TournamentResult", "rate", "tournament"]
