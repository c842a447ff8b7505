# Two nodes that share a PostgreSQL and a data folder. docs/deploy.md says what to put in ./site
# and in .env.
name: triage-cluster

x-node: &node
  extends: { file: compose.common.yaml, service: node }
  environment:
    TRIAGE_DATABASE_URL: postgresql://triage@database/triage
    PGPASSWORD: &password ${DATABASE_PASSWORD:?set it in .env to a long random text}
  networks: [default, database]
  depends_on:
    database: { condition: service_healthy }

services:
  node-1:
    hostname: node-1 # its search index is kept under this name
    <<: *node
    ports:
      - ${LISTEN_ON:-127.0.0.1}:11112:11112
      - ${LISTEN_ON:-127.0.0.1}:8443:8080

  node-2:
    hostname: node-2
    <<: *node
    ports:
      - ${LISTEN_ON:-127.0.0.1}:11122:11112
      - ${LISTEN_ON:-127.0.0.1}:8444:8080

  database:
    image: postgres:17
    # By default it logs a statement that fails, and the row, which may name a patient.
    command: -c log_min_error_statement=panic -c log_error_verbosity=terse
    environment:
      POSTGRES_USER: triage
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=triage]
      interval: 5s
      start_period: 60s
    restart: unless-stopped
    shm_size: 256m
    security_opt: ["no-new-privileges:true"]
    logging: { driver: local }

networks:
  database:
    internal: true

volumes:
  data:
  database:
