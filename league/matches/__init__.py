"""Playing games between given players, here or on Ray workers."""
