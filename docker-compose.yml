# `make up` writes the secrets to .env and starts this. See docs/deployment.md.
name: ptarl

# These take the place of what .env says. An empty value counts as none.
x-fixed: &fixed
  PTARL_DATABASE_URL: postgresql://ptarl:${POSTGRES_PASSWORD:?run make up}@postgres:5432/ptarl
  PTARL_BROKER_URL: redis://:${REDIS_PASSWORD:?run make up}@redis:6379/0
  PTARL_ADMIN_KEY: ""
  PTARL_API_KEY: ""

x-ptarl: &ptarl
  build: .
  init: true
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  environment: *fixed
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  postgres:
    image: postgres:15
    shm_size: 1gb # parallel queries and vacuums outgrow Docker's 64 MB
    restart: unless-stopped
    environment:
      POSTGRES_USER: ptarl
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up}
      POSTGRES_DB: ptarl
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ptarl]
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?run make up}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make up}
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 12

  migrate:
    <<: *ptarl
    command: [ptarl, migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *ptarl
    command: [ptarl, serve, --host, 0.0.0.0, --port, "8000"]
    stop_grace_period: 45s # to write what monitors still hold
    environment:
      <<: *fixed
      PTARL_ADMIN_KEY: ${PTARL_ADMIN_KEY:?run make up}
    ports:
      - ${PTARL_PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8000/health/ready", timeout=8)
      interval: 10s
      timeout: 10s
      start_period: 60s

  worker:
    <<: *ptarl
    command: [ptarl, worker]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, ptarl, worker, --check]
      interval: 15s
      timeout: 15s
      start_period: 60s

volumes:
  postgres:
  redis:
