"""Helpers, toy games and users' files that several tests share."""
