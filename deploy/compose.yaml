# Kafka, Redis, a consumer and a server on one machine. docs/deploy.md says how to start it.
name: streamrec

x-streamrec: &streamrec
  image: streamrec:0.3.0
  pull_policy: build
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

x-connections: &connections
  STREAMREC_REDIS: redis://redis:6379/0
  STREAMREC_KAFKA: kafka:19092
  STREAMREC_TOPIC: events

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://0.0.0.0:9092,INTERNAL://0.0.0.0:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/localhost/19092"]
      interval: 3s
      retries: 40

  redis:
    image: redis:7.4
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory, 4gb, --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 3s
      retries: 40

  server:
    <<: *streamrec
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    environment:
      <<: *connections
      STREAMREC_HTTP_READ_KEY: ${STREAMREC_HTTP_READ_KEY:?make one with openssl rand -hex 16}
      STREAMREC_HTTP_WRITE_KEY: ${STREAMREC_HTTP_WRITE_KEY:?make one with openssl rand -hex 16}
    depends_on:
      kafka: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
      interval: 5s
      retries: 24

  consumer:
    <<: *streamrec
    command: [consume]
    ports: ["127.0.0.1:9100:9100"]
    environment:
      <<: *connections
      STREAMREC_METRICS_HOST: 0.0.0.0
      STREAMREC_METRICS_PORT: "9100"
    depends_on:
      # The server creates the topic.
      server: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9100/ready')"]
      interval: 5s
      start_period: 5m

volumes:
  kafka:
  redis:
