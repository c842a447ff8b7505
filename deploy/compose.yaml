# One node. docs/deploy.md says what to put in ./site and in .env.
name: triage-node

services:
  node:
    extends: { file: compose.common.yaml, service: node }
    hostname: node # its search index is kept under this name
    ports:
      - ${LISTEN_ON:-127.0.0.1}:11112:11112
      - ${LISTEN_ON:-127.0.0.1}:8443:8080

volumes:
  data:
