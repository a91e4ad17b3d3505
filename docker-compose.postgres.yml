# docker compose -f docker-compose.yml -f docker-compose.postgres.yml up -d --scale worker=3
#
# The database has no network. Only containers with its socket reach it, so it needs no password.

x-client: &client
  environment:
    SVM_DATABASE_URL: postgresql://svm@/svm?host=/var/run/postgresql
  volumes:
    - socket:/var/run/postgresql
  depends_on:
    postgres:
      condition: service_healthy

services:
  api: *client
  worker: *client

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17-bookworm}
    restart: unless-stopped
    network_mode: none
    environment:
      POSTGRES_USER: svm
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - postgres:/var/lib/postgresql/data
      - socket:/var/run/postgresql
    healthcheck:
      # Over TCP, since the image's first start runs a passing server on the socket alone.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "svm"]
      interval: 2s
      retries: 60

volumes:
  postgres:
  socket:
