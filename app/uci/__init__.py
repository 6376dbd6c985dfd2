"""`sparring uci`: any chess player as an engine that speaks the Universal Chess Interface."""
