# One image for the Prefect server and worker, and for Dask's scheduler and workers.
#   docker build -f deployments/Dockerfile -t oldfilm .
# For GPU workers add `--build-arg TORCH_INDEX=https://pypi.org/simple`, whose torch has CUDA.
FROM python:3.11-slim

ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY constraints.txt /src/
RUN pip install --no-cache-dir --constraint /src/constraints.txt --index-url "$TORCH_INDEX" --no-deps torch \
 && pip install --no-cache-dir --constraint /src/constraints.txt torch
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src \
 && useradd --create-home oldfilm \
 && install --directory --owner oldfilm /scratch /home/oldfilm/.prefect

USER oldfilm
WORKDIR /home/oldfilm
ENV DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_UI_STATIC_DIRECTORY=/home/oldfilm/ui \
    OLDFILM_SCRATCH=/scratch
CMD ["oldfilm", "--help"]
