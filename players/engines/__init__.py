"""Chess engines: Sparring's own, and any that speaks UCI."""
