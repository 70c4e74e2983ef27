# PostgreSQL, a server and its workers. docs/guides/deploy.md says how to start them.
x-zsl: &zsl
  build:
    context: .
    target: cpu
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    ZSL_DATABASE_URL: postgresql://zsl@database:5432/zsl
    # Not in the URL, where it would need escaping.
    PGPASSWORD: &password ${ZSL_DATABASE_PASSWORD:?set it to a long random password}
    ZSL_LOG_FORMAT: json
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: zsl
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image first starts a server on a socket alone, to set the database up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, zsl]
      interval: 2s
      retries: 30

  migrate:
    <<: *zsl
    command: [migrate]
    restart: "no"
    depends_on:
      database:
        condition: service_healthy

  server:
    <<: *zsl
    command: [serve, --listen, "0.0.0.0:50051", --require-keys, --workers, "0", --metrics-listen, "0.0.0.0:9464"]
    ports:
      - ${ZSL_PUBLISH:-127.0.0.1:50051}:50051
    healthcheck:
      test: [CMD, zsl-server, check, "127.0.0.1:50051"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *zsl
    command: [worker]

  gpu-worker:
    <<: *zsl
    profiles: [gpu]
    build:
      context: .
      target: cuda
    command: [worker, --device, "cuda:0"]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

volumes:
  database:
