"""Self-contained pages: about a run or a tournament, and about several runs together."""

from sparring.league.report.comparison import write_comparison
from sparring.league.report.page import write_report

__all__ = ["write_comparison", "write_report"]
