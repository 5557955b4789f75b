# Prefect on PostgreSQL, S3, and a Dask cluster. The UI and S3 are published on loopback only.
#   export PREFECT_PASSWORD=name:password POSTGRES_PASSWORD=...
#   export AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=...
#   docker compose -f deployments/compose.yaml up --build
# Scans go to s3://film/inbox. Add `--profile gpu` for a worker with a GPU.
name: oldfilm

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?choose an access key for S3}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?choose a secret key for S3}

x-s3: &s3
  <<: *credentials
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1

x-password: &password ${PREFECT_PASSWORD:?choose one for the UI, in the form name:password}

x-seaweedfs: &seaweedfs
  image: chrislusf/seaweedfs:4.18
  entrypoint: weed  # The image's own adds options.
  restart: unless-stopped

x-oldfilm: &oldfilm
  build: {context: .., dockerfile: deployments/Dockerfile}
  init: true
  restart: unless-stopped

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: {test: [CMD, pg_isready, -h, localhost, -U, prefect], interval: 5s, retries: 30}

  storage:
    <<: *seaweedfs
    command: >-
      server -filer -dir=/data -ip=storage -ip.bind=0.0.0.0 -volume.max=1000
      -master.telemetry=false
    volumes: [s3:/data]

  s3:
    <<: *seaweedfs
    command: s3 -filer=storage:8888 -ip.bind=0.0.0.0 -port=8333 -port.iceberg=0
    environment: *credentials
    ports: ["127.0.0.1:8333:8333"]
    depends_on: [storage]

  bucket:
    <<: *oldfilm
    restart: on-failure
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('film', exist_ok=True)"]
    environment: *s3
    depends_on: [s3]

  prefect:
    <<: *oldfilm
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@postgres/prefect
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_API_AUTH_STRING: *password
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
    # A night's slot is in the database, and the lease that frees it after a kill is here.
    volumes: [prefect:/home/oldfilm/.prefect]
    ports: ["127.0.0.1:4200:4200"]
    depends_on: {postgres: {condition: service_healthy}}
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://localhost:4200/api/health').raise_for_status()"]
      interval: 10s
      retries: 30

  flows:
    <<: *oldfilm
    command: >-
      oldfilm serve --inbox s3://film/inbox --archive s3://film/archive --work s3://film/work
      --scheduler tcp://scheduler:8786 --deadline 06:30 --keep-days 30
    environment:
      <<: *s3
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: *password
      PREFECT_UI_URL: http://127.0.0.1:4200
      TZ: ${TZ:-UTC}
    volumes: [scratch:/scratch]
    stop_grace_period: 1m
    depends_on:
      prefect: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  scheduler:
    <<: *oldfilm
    command: dask scheduler --host scheduler --no-dashboard

  worker:
    <<: *oldfilm
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 0 --preload oldfilm.tuning --no-dashboard
    environment: *s3
    deploy: {replicas: 2}

  gpu-worker:
    <<: *oldfilm
    profiles: [gpu]
    build:
      context: ..
      dockerfile: deployments/Dockerfile
      args: {TORCH_INDEX: "https://pypi.org/simple"}
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 0 --preload oldfilm.tuning --no-dashboard --resources GPU=1
    environment: *s3
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

volumes:
  postgres:
  prefect:
  s3:
  scratch:
