# One image for Ray's nodes and for MLflow's server. From the repository's root:
#   docker build --file infra/deploy/Dockerfile --tag sparring .
FROM python:3.11-slim-bookworm

# KubeRay's health checks call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

# The usual torch has CUDA, and takes several GB. Name PyTorch's CPU index here to do without.
ARG TORCH_INDEX=""
WORKDIR /source
COPY constraints.txt .
RUN pip install --no-cache-dir --constraint constraints.txt \
    ${TORCH_INDEX:+--extra-index-url "$TORCH_INDEX"} torch
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt '.[cluster,onnx,openspiel,s3]' psycopg2-binary

# Without that file in its home, Ray's head queries cloud metadata addresses.
RUN useradd --create-home --uid 1000 sparring \
    && install --directory --owner sparring /data \
    && echo '{}' >/home/sparring/ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/ \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    SPARRING_HOME=/data
USER 1000
WORKDIR /home/sparring
CMD ["sparring", "--help"]
