"""The protocol between a client and its job.

A later client may follow an earlier job, so these values must not change.
"""

PACK_COMMAND = "pack"
"""The word, in place of a command, that makes a job pack a run into an archive."""
FORWARD_PREFIX = "SPARRING_OFFERED_"
"""Prefix of the client's MLflow variables. The cluster's own win: it may reach another host."""
CERTIFICATE_VARIABLES = ("MLFLOW_TRACKING_SERVER_CERT_PATH", "MLFLOW_TRACKING_CLIENT_CERT_PATH")
S3_VARIABLES = (
    *(f"MLFLOW_S3_{name}" for name in ("ENDPOINT_URL", "IGNORE_TLS", "UPLOAD_EXTRA_ARGS")),
    *("MLFLOW_BOTO_CLIENT_ADDRESSING_STYLE", "AWS_DEFAULT_REGION", "AWS_CA_BUNDLE"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
)
"""Variables with which MLflow's client reaches an S3-compatible store."""
FILE_VARIABLES = (*CERTIFICATE_VARIABLES, "AWS_CA_BUNDLE")
"""Variables that name files, which are uploaded with the job."""
LOCATIONS_PREFIX, RESULT_PREFIX, PACKED_PREFIX = "setting| ", "result| ", "packed| "
"""Prefixes of the lines that are meant for the client. A job has only one stream, its log."""
