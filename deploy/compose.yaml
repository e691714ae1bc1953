# One site's node. Its settings and its invitation are in /etc/treeline on this machine: see docs/start.md.
name: treeline

services:
  node:
    image: treeline:latest
    pull_policy: never # the image is your own build, so no public one of that name may take its place
    # This address wins over the file's, so that the health check always asks at the right one.
    command: [node, --config, /etc/treeline/treeline.yaml, --http, &http "127.0.0.1:7402"]
    healthcheck:
      test: [CMD, treeline, health, --http, *http]
      interval: 30s
      timeout: 10s
      start_period: 10m # a node may first upgrade its files
    restart: unless-stopped
    stop_grace_period: 1m # it writes out its flows and baselines

    # The mirror port is the machine's, and flow exports must keep their routers' addresses.
    network_mode: host
    cap_drop: [ALL]
    cap_add: [NET_RAW] # only for "interface"
    security_opt: ["no-new-privileges:true"] # Docker before 25 may then withhold NET_RAW
    read_only: true
    mem_reservation: 512m
    logging:
      driver: local # which rotates the log
    volumes:
      - type: bind
        source: /etc/treeline
        target: /etc/treeline
        read_only: true
      - data:/var/lib/treeline

volumes:
  # The site's identity, history and kept flows. "docker compose down --volumes" deletes them.
  data:
