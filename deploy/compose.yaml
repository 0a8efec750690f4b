# Put a config.toml beside this file, with store = "${STORE}".
services:
  mongo:
    image: mongo:8
    command: [--replSet, rs0]
    volumes: ["mongo:/data/db"]
    healthcheck:
      test:
        - CMD
        - mongosh
        - --quiet
        - --eval
        - "db.hello().setName || rs.initiate({_id: 'rs0', members: [{_id: 0, host: 'mongo:27017'}]}); quit(db.hello().isWritablePrimary ? 0 : 1)"
      interval: 5s
      retries: 20
  worker:
    build: { context: .., dockerfile: deploy/Dockerfile }
    deploy: { replicas: 3 }
    restart: always
    init: true
    environment:
      STORE: mongodb://mongo/recrawl?replicaSet=rs0
    volumes: ["./config.toml:/home/recrawl/config.toml:ro"]
    depends_on:
      mongo: { condition: service_healthy }
volumes:
  mongo:
