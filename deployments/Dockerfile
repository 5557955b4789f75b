# One image for the Prefect server and worker, and for Dask's scheduler and workers.
#   docker build -f deployments/Dockerfile -t oldfilm .
# For GPU workers add `--build-arg TORCH_INDEX=https://pypi.org/simple`, whose torch has CUDA.

# OpenTimelineIO has no wheel for this Python, and only the full image has a compiler.
FROM python:3.14 AS wheels
COPY constraints.txt /src/
RUN CMAKE_ARGS=-DPYBIND11_FINDPYTHON=ON \
    pip wheel --constraint /src/constraints.txt --wheel-dir /wheels opentimelineio

FROM python:3.14-slim

ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY constraints.txt /src/
RUN pip install --no-cache-dir --constraint /src/constraints.txt --index-url "$TORCH_INDEX" --no-deps torch \
 && pip install --no-cache-dir --constraint /src/constraints.txt torch
COPY --from=wheels /wheels /wheels
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /wheels/*.whl /src \
 && useradd --create-home oldfilm \
 && install --directory --owner oldfilm /scratch /home/oldfilm/.prefect

USER oldfilm
WORKDIR /home/oldfilm
ENV DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_UI_STATIC_DIRECTORY=/home/oldfilm/ui \
    OLDFILM_SCRATCH=/scratch
CMD ["oldfilm", "--help"]
