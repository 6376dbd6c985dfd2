"""Round robins, gauntlets and SPRT matches, played across Ray workers."""
