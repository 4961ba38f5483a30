# This file has never been run. docs/operators/deployment.md has the steps.
x-desk: &desk
  build: .
  restart: unless-stopped
  stop_grace_period: 40s # running tools get 30 seconds
  env_file: .env
  environment:
    HITL_DATA_DIR: /data
    HITL_DATABASE: postgresql://desk@database/desk
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
  volumes:
    - files:/data
    - ./settings:/settings:ro
  depends_on:
    database:
      condition: service_healthy

services:
  server:
    <<: *desk
    ports:
      - 127.0.0.1:8501:8501

  worker:
    <<: *desk
    command: worker

  database:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    environment:
      POSTGRES_USER: desk
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username desk
      interval: 2s
      retries: 30

volumes:
  database:
  files:
