# PostgreSQL, a server and its workers. docs/guides/deploy.md says how to start them.
x-zsl: &zsl
  build:
    context: .
    target: cpu
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment: &environment
    ZSL_DATABASE_URL: postgresql://zsl@database:5432/zsl
    # Not in the URL, where it would need escaping.
    PGPASSWORD: &password ${ZSL_DATABASE_PASSWORD:?set it to a long random password}
    ZSL_LOG_FORMAT: json
  depends_on:
    migrate:
      condition: service_completed_successfully

x-worker: &worker
  <<: *zsl
  environment:
    <<: *environment
    # Each is passed on only if it is set. The server downloads nothing, so it gets no token.
    HF_TOKEN:
    HF_ENDPOINT:
    HF_HUB_OFFLINE:
  volumes:
    - models:/home/zsl/.cache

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
    command:
      - serve
      - --listen=0.0.0.0:50051
      - --http-listen=0.0.0.0:8080
      - --metrics-listen=0.0.0.0:9464
      - --require-keys
      - --workers=0
      - --processes=${ZSL_PROCESSES:-1}
    ports:
      - ${ZSL_PUBLISH:-127.0.0.1:50051}:50051
      - ${ZSL_PUBLISH_HTTP:-127.0.0.1:8080}:8080
    healthcheck:
      test: [CMD, zsl-server, check, "127.0.0.1:50051"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *worker
    command: [worker]

  gpu-worker:
    <<: *worker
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
  models:
