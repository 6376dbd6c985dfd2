"""Reading the files that users bring: results in PGN or CSV, and opening books."""
