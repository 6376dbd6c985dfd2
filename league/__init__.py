"""The snapshot pool, matchmaking, tournaments, ratings and reports."""

from sparring.league.comparing import compare
from sparring.league.rating_files import rate
from sparring.league.ratings.cycles import Cycle
from sparring.league.ratings.scale import Estimate
from sparring.league.ratings.scores import MeanScore
from sparring.league.ratings.sprt import Sprt
from sparring.league.ratings.standings import Rating, Standings
from sparring.league.report.comparison.page import Comparison
from sparring.league.tournaments.launch import TournamentResult, tournament

__all__ = [
    "Comparison",
    "Cycle",
    "Estimate",
    "MeanScore",
    "Rating",
    "Sprt",
    "Standings",
    "TournamentResult",
    "compare",
    "rate",
    "tournament",
]
