# A Ray head, its workers, and MLflow on PostgreSQL. docs/cluster.md has the commands.
name: sparring

x-image: &image
  image: sparring
  pull_policy: never
  init: true
  restart: unless-stopped

x-token: &token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random string}

services:
  head:
    <<: *image
    build:
      context: ../..
      dockerfile: infra/deploy/Dockerfile
      args:
        TORCH_INDEX: ${TORCH_INDEX:-}
    # It offers no cores to workers: they are for the drivers of jobs, which learn.
    command: ray start --block --head --port 6379 --num-cpus 0 --dashboard-host 0.0.0.0
    environment:
      <<: *token
      MLFLOW_TRACKING_URI: http://mlflow:5000
    ports: ["127.0.0.1:8265:8265"]
    volumes: ["runs:/data"]
    shm_size: 2gb
    healthcheck:
      test: [CMD, ray, health-check]
      interval: 10s
      timeout: 20s
      start_period: 60s

  worker:
    <<: *image
    command: ray start --block --address head:6379 --num-cpus ${WORKER_CORES:-2}
    environment: *token
    scale: ${WORKERS:-2}
    shm_size: 2gb
    depends_on:
      head: {condition: service_healthy}

  mlflow:
    <<: *image
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 2
      --allowed-hosts mlflow:5000,127.0.0.1:5000,localhost:5000
      --backend-store-uri postgresql+psycopg2://mlflow@postgres/mlflow
      --artifacts-destination ${ARTIFACTS_DESTINATION:-/data}
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_ENABLE_AI_GATEWAY: "false"
      # For a destination in S3. Each comes from your shell, if it is set there.
      MLFLOW_S3_ENDPOINT_URL:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_DEFAULT_REGION:
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["artifacts:/data"]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mlflow]
      interval: 5s
      start_period: 30s

volumes:
  runs:
  artifacts:
  database:
