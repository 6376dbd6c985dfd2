"""report.html: one self-contained page about a run or a tournament."""

from sparring.league.report.page import write_report

__all__ = ["write_report"]
