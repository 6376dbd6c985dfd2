"""The snapshot pool, matchmaking, tournaments, ratings and reports."""

from sparring.league.ratings.cycles import Cycle
from sparring.league.ratings.rate import rate
from sparring.league.ratings.scale import Estimate
from sparring.league.ratings.scores import MeanScore
from sparring.league.ratings.sprt import Sprt
from sparring.league.ratings.standings import Rating, Standings
from sparring.league.tournaments.launch import TournamentResult, tournament

__all__ = [
    "Cycle",
    "Estimate",
    "MeanScore",
    "Rating",
    "Sprt",
    "Standings",
    "TournamentResult",
    "rate",
    "tournament",
]
