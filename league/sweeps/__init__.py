"""What a sweep has found: its record, the yardstick of its trials, and what mattered."""
