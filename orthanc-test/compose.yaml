# A PACS and the node, for trying them together. Nothing is published beyond this machine.
name: triage-orthanc-test

services:
  orthanc:
    image: jodogne/orthanc:1.12.4
    command: /etc/orthanc-test/orthanc.json
    environment:
      ORTHANC_REMOTE_ACCESS: "true" # a published port is reached from outside the container
    volumes:
      - ./orthanc.json:/etc/orthanc-test/orthanc.json:ro
      - ./route.lua:/etc/orthanc-test/route.lua:ro
      - orthanc:/var/lib/orthanc/db
    ports:
      - 127.0.0.1:8042:8042
      - 127.0.0.1:4242:4242
    depends_on:
      triage:
        condition: service_healthy

  triage:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    environment:
      TRIAGE_PEERS: ORTHANC@orthanc
      TRIAGE_PACS: ORTHANC@orthanc:4242
    volumes:
      - triage:/data

volumes:
  orthanc:
  triage:
