x-service: &service
  build:
    context: .
    args:
      BASE_IMAGE: ${BASE_IMAGE:-python:3.14-slim-bookworm}
  restart: unless-stopped
  stop_grace_period: 30s  # longer than SVM_DRAIN_SECONDS
  read_only: true
  volumes:
    - data:/data
    - /tmp  # on disk, since large bodies and replies are spooled there

services:
  api:
    <<: *service
    command: ["svm-service", "serve", "--workers", "0"]
    environment:
      # Left empty, a key is generated: docker compose exec api cat /data/api-key
      SVM_API_KEY: ${SVM_API_KEY:-}
    ports:
      - "${SVM_PORT:-8000}:8000"

  worker:
    <<: *service
    command: ["svm-service", "worker", "--health-port", "8000"]  # where the image's health check asks

volumes:
  data:
