# Three nodes and one Kafka broker, to try Tenure on one machine:
#
#   docker compose -f deploy/compose.yml up --build
#
# Nothing asks for a token, so the ports are published on loopback only. They
# are the defaults of the tenure command, which therefore needs no flags.
name: tenure

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 30s

x-environment: &environment
  TENURE_BOOTSTRAP_EXPECT: "3"
  TENURE_JOIN: n1:7422,n2:7422,n3:7422
  TENURE_KAFKA_BROKERS: kafka:19092
  TENURE_ETCD_ADDR: 0.0.0.0:2379
  TENURE_INSECURE: "true"

services:
  n1:
    <<: *node
    environment: {<<: *environment, TENURE_NAME: n1, TENURE_HTTP_ADVERTISE: "n1:7420", TENURE_ETCD_ADVERTISE: "n1:2379"}
    ports: ["127.0.0.1:7420:7420", "127.0.0.1:7423:2379"]
    volumes: ["n1:/data"]
  n2:
    <<: *node
    environment: {<<: *environment, TENURE_NAME: n2, TENURE_HTTP_ADVERTISE: "n2:7420", TENURE_ETCD_ADVERTISE: "n2:2379"}
    ports: ["127.0.0.1:7430:7420", "127.0.0.1:7433:2379"]
    volumes: ["n2:/data"]
  n3:
    <<: *node
    environment: {<<: *environment, TENURE_NAME: n3, TENURE_HTTP_ADVERTISE: "n3:7420", TENURE_ETCD_ADVERTISE: "n3:2379"}
    ports: ["127.0.0.1:7440:7420", "127.0.0.1:7443:2379"]
    volumes: ["n3:/data"]

  # The nodes do not wait for it: the feed catches up once it answers.
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"

volumes: {n1: {}, n2: {}, n3: {}, kafka: {}}
