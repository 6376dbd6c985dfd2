"""Chess on bitboards: the standard game, and the king-capture variant with its options."""
