name: hrag-cbir

x-cbir: &cbir
  # Each service's image has a name of its own, since builds that share a tag collide. They share all their layers.
  build:
    context: ..
    dockerfile: docker/Dockerfile
  user: ${CBIR_USER:-1000:1000}
  init: true
  restart: unless-stopped

x-images: &images
  type: bind
  source: ${CBIR_IMAGES:?Set CBIR_IMAGES to the folder of your images}
  target: /images
  read_only: true

x-checked: &checked
  interval: 10s
  timeout: 5s
  retries: 12
  start_period: 60s

services:
  neo4j:
    image: neo4j:5.26
    restart: unless-stopped
    stop_grace_period: 2m
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?Set NEO4J_PASSWORD to at least 8 characters}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_internal_dbms_cypher__ip__blocklist: 0.0.0.0/0,::/0
      NEO4J_server_memory_heap_max__size: 1g
      NEO4J_server_memory_pagecache_size: 1g
      NEO4J_db_checkpoint_interval_time: 1m
      NEO4J_db_tx__log_rotation_retention__policy: keep_none
    ports:
      - 127.0.0.1:7687:7687
    volumes:
      - graph:/data
    healthcheck:
      <<: *checked
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:7474"]

  explorer:
    <<: *cbir
    environment:
      CBIR_ARCHIVE: bolt://neo4j:7687
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - state:/state
      - *images
    depends_on:
      neo4j: {condition: service_healthy}
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]

  # Dask has no passwords, so its ports are not published.
  scheduler:
    <<: *cbir
    profiles: [dask]
    command: [dask, scheduler, --port, "8786", --dashboard-address, ":8787"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]

  worker:
    <<: *cbir
    profiles: [dask]
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --dashboard-address, ":8788"]
    volumes:
      - compiled:/state
      - *images
    deploy:
      replicas: ${CBIR_WORKERS:-2}
    depends_on:
      scheduler: {condition: service_healthy}
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8788/health')"]

volumes:
  graph:
  state:
  compiled:
