"""Running commands as Ray jobs: the client that submits them, and their entry point."""
