# Two replicas on one PostgreSQL. docs/guides/deploy.md has the steps that go with this file.
name: nodgate

x-replica: &replica
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  depends_on:
    postgres: {condition: service_healthy}
  environment:
    AGENT_KEY_FILE: /run/secrets/agent-key
    DATABASE_PASSWORD_FILE: /run/secrets/database-password
    METRICS_KEY_FILE: /run/secrets/metrics-key
    SIGNING_KEY_FILE: /run/secrets/signing-key
  secrets: [agent-key, database-password, metrics-key, signing-key]
  # The marker, by which an older copy of the database is noticed. Do not restore it with the database.
  volumes: ["./config:/etc/nodgate:ro", "marker:/var/lib/nodgate"]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # A stop lasts until the writes under way have been answered. This allows for a step with `timeout: 10m`.
  stop_grace_period: 15m

services:
  gateway-1:
    <<: *replica
    ports: ["127.0.0.1:8081:8080"]
  gateway-2:
    <<: *replica
    ports: ["127.0.0.1:8082:8080"]
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: nodgate
      POSTGRES_PASSWORD_FILE: /run/secrets/database-password
    secrets: [database-password]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, as the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=nodgate]
      interval: 2s
      retries: 30

volumes:
  database:
  marker:

secrets:
  agent-key: {file: secrets/agent-key}
  database-password: {file: secrets/database-password}
  metrics-key: {file: secrets/metrics-key}
  signing-key: {file: secrets/signing-key}
