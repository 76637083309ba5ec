# Postgres, a Prefect server, the pipeline and the HTTP API. docs/scheduling.md has the steps.
name: ease-pipeline

x-image: &image
  image: ease-pipeline:local
  pull_policy: never
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  restart: unless-stopped

x-login: &login ease:${PREFECT_PASSWORD:-${POSTGRES_PASSWORD}}

services:
  postgres:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    shm_size: 512m
    environment:
      POSTGRES_USER: app
      POSTGRES_DB: app
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in docker/.env}
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, app]
      interval: 5s
      retries: 20

  prefect:
    <<: *image
    # Every interface of the container, which the host publishes on loopback alone.
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      DO_NOT_TRACK: "1"
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      PREFECT_SERVER_API_AUTH_STRING: *login
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200,http://localhost:4200
      PREFECT_SERVER_CSRF_PROTECTION_ENABLED: "true"
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /data/ui
    ports:
      - 127.0.0.1:4200:4200
    volumes:
      - prefect:/data
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]
      interval: 10s
      start_period: 60s

  pipeline:
    <<: *image
    command: [ease, serve]
    environment:
      EASE_DATABASE_URL: ${EASE_DATABASE_URL:-postgresql://app@postgres:5432/app}
      EASE_SOURCE_URL: ${EASE_SOURCE_URL:-}
      EASE_WEBHOOK_URL: ${EASE_WEBHOOK_URL:-}
      # Apart from the URL, so that it may hold any character.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in docker/.env}
      PREFECT_API_AUTH_STRING: *login
      PREFECT_API_URL: http://prefect:4200/api
    volumes:
      - pipeline:/data
    depends_on:
      postgres:
        condition: service_healthy
      prefect:
        condition: service_healthy
    healthcheck:
      # Whether the settings parse and the database answers. `ease status` is the probe for fresh lists.
      test: [CMD, ease, versions]
      interval: 60s
      timeout: 30s
      start_period: 30s

  api:
    <<: *image
    # It needs a role of its own, so it starts only on request. docs/http.md has the steps.
    profiles: [api]
    command: [ease, api, --host, 0.0.0.0, --port, "4400"]
    environment:
      EASE_API_KEY: ${EASE_API_KEY:-}
      EASE_DATABASE_URL: ${EASE_API_DATABASE_URL:-postgresql://ease_api@postgres:5432/app}
      EASE_REPLICA_URL: ${EASE_REPLICA_URL:-}
    ports:
      - 127.0.0.1:4400:4400
    volumes:
      # It gets the settings, and none of the pipeline's other files.
      - type: bind
        source: ./ease.toml
        target: /data/ease.toml
        read_only: true
        bind:
          create_host_path: false
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4400/health').raise_for_status()"]
      interval: 10s
      start_period: 10s

volumes:
  postgres:
  prefect:
  pipeline:
