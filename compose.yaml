# Set RECURRA_TOKEN and POSTGRES_PASSWORD, and run `docker compose up`. See docs/docker.md.
name: recurra

x-common: &common
  restart: unless-stopped
  # This driver rotates its files. TF Serving logs each reading of its configuration.
  logging: {driver: local}

x-confined: &confined
  # Neither TFDV nor TF Serving is built for Linux on Arm.
  platform: linux/amd64
  user: "10001:10001"
  # Reaps what a killed job leaves, and lets a signal stop TF Serving, which handles none.
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # The job API, the worker, MLflow and our model server. MLflow has no container of its own,
  # because `up` puts it behind the token, and turns off its assistant, which runs commands.
  recurra:
    <<: [*common, *confined]
    build: .
    command: [up, --host, 0.0.0.0, --data-dir, /data]
    environment:
      RECURRA_TOKEN: ${RECURRA_TOKEN:?set it to a secret, as from `openssl rand -hex 24`}
      RECURRA_DATABASE_URL: postgresql://recurra@postgres/recurra
      MLFLOW_TRACKING_URI: postgresql+psycopg://recurra@postgres/recurra
      # Outside the URLs, so that it needs no escaping and no message can show it.
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it to a secret, as from `openssl rand -hex 24`}
    ports:
      - ${RECURRA_ADDRESS:-127.0.0.1}:8000:8000 # The job API
      - ${RECURRA_ADDRESS:-127.0.0.1}:5000:5000 # MLflow
      - ${RECURRA_ADDRESS:-127.0.0.1}:8501:8501 # REST
      - ${RECURRA_ADDRESS:-127.0.0.1}:8500:8500 # gRPC
    volumes:
      - home:/var/lib/recurra
      - models:/var/lib/recurra/models
      - ${RECURRA_DATA:-./examples}:/data:ro
    depends_on:
      postgres: {condition: service_healthy}
    # A running job may take 10 seconds to stop.
    stop_grace_period: 30s

  # The job queue, and MLflow's runs and registry.
  postgres:
    <<: *common
    image: postgres:15-bookworm
    environment:
      POSTGRES_USER: recurra
      POSTGRES_DB: recurra
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on a socket file alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=recurra]
      interval: 5s
      start_period: 1m

  tf-serving:
    <<: [*common, *confined]
    # No older than the TensorFlow that exports.
    image: tensorflow/serving:2.20.0
    # The image's entry point adds the ports, and a model that this file overrides.
    command:
      - --model_config_file=/var/lib/recurra/models/models.config
      - --model_config_file_poll_wait_seconds=1
      - --allow_version_labels_for_unavailable_models
    environment:
      NO_GCE_CHECK: "true"
    # It has no login, so these stay on loopback whatever RECURRA_ADDRESS is.
    ports:
      - 127.0.0.1:9501:8501 # REST
      - 127.0.0.1:9500:8500 # gRPC
    volumes:
      # At the same path, which models.config names.
      - models:/var/lib/recurra/models:ro
    depends_on:
      # Which has written models.config by then.
      recurra: {condition: service_healthy}

volumes:
  home:
  models:
  database:
