# For one developer's machine: only the gateway asks for a key, so ports are on loopback only.
#
#   docker compose -f docker/compose.yaml up --build
name: evenmatch

x-evenmatch: &evenmatch
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment: &environment
    EVENMATCH_BROKERS: kafka:19092
    EVENMATCH_CONFIG: /etc/evenmatch.toml
    EVENMATCH_HTTP_HOST: 0.0.0.0
    EVENMATCH_HTTP_PORT: "9400"
  volumes:
    - ./evenmatch.toml:/etc/evenmatch.toml:ro
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import os, urllib.request as r; r.urlopen("http://127.0.0.1:%s/readyz" % os.environ["EVENMATCH_HTTP_PORT"])
    interval: 10s
    start_period: 60s
  depends_on:
    kafka:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 30s
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.3.2
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      # A lone broker that gives up its partitions amid a commit leaves it hanging (KAFKA-20734).
      KAFKA_CONTROLLED_SHUTDOWN_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 30s
      start_period: 60s

  matcher:
    <<: *evenmatch
    command: [run, matcher]

  ratings:
    <<: *evenmatch
    command: [run, ratings]

  form:
    <<: *evenmatch
    command: [run, form]

  # Its log gives an address that signs in: docker compose -f docker/compose.yaml logs gateway
  gateway:
    <<: *evenmatch
    command: [run, gateway]
    environment:
      <<: *environment
      EVENMATCH_GATEWAY_HOST: 0.0.0.0
      EVENMATCH_GATEWAY_PORT: "8080"
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./evenmatch.toml:/etc/evenmatch.toml:ro
      - gateway:/home/evenmatch  # Its SQLite database is made there.

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./chart/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone on this machine may look, and no one can sign in with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/evenmatch.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/evenmatch.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/evenmatch.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/evenmatch.json:ro
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  gateway:
  kafka:
