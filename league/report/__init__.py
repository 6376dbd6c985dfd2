"""Self-contained HTML reports on a run or a tournament, and on several runs together."""

from sparring.league.report.comparison.page import write_comparison
from sparring.league.report.page import write_report

__all__ = ["write_comparison", "write_report"]
