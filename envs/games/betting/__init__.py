"""The betting game: both sides spend their chips on sealed bets, over a series of matches."""
