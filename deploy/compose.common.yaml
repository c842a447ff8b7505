# What every node has. compose.yaml and compose.cluster.yaml extend it.
services:
  node:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      TZ: ${TZ:?set it in .env to the time zone of the hospital, such as Europe/Berlin}
      TRIAGE_CONFIG: /etc/triage-node/triage.toml
      TRIAGE_PORT: "11112"
      TRIAGE_HTTP_PORT: "8080"
      # On this address the pages need a login. Until a user is added, nobody gets in.
      TRIAGE_HTTP_HOST: 0.0.0.0
      TRIAGE_HTTPS_CERTIFICATE: /etc/triage-node/web.pem
      TRIAGE_HTTPS_KEY: /etc/triage-node/web.key
    volumes:
      - data:/data
      - type: bind
        source: ./site
        target: /etc/triage-node
        read_only: true
        bind: { create_host_path: false }
    init: true
    restart: unless-stopped
    stop_grace_period: 90s # longer than film_seconds
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 10g # four workers at worker_megabytes, and the node
    ulimits: { core: 0 } # a crashed decoder's memory holds a patient's film
    logging: { driver: local } # it rotates its files
