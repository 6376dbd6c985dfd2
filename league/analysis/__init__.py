"""Analysis of stored games, for the terminal, the reports and the exports."""
