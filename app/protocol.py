"""What a client and its job say to each other. A later client may follow an earlier job."""

PACK = "pack"
"""In place of a command: make an archive of a run."""
OFFERED = "SPARRING_OFFERED_"
"""Before the client's MLflow variables. The cluster's own win, since it may reach another host."""
SETTING, RESULT, PACKED = "setting| ", "result| ", "packed| "
"""A job has one stream, its log. The lines that begin so are for the client."""
