FROM python:3.12-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md ./
COPY ease_pipeline ease_pipeline
COPY flows flows
COPY sql sql
RUN python -m venv /opt/ease \
    && /opt/ease/bin/pip install --no-cache-dir --constraint requirements.lock ".[s3]"

FROM python:3.12-slim-bookworm
RUN useradd --create-home --uid 10001 ease \
    && install --directory --owner ease /data
COPY --from=build /opt/ease /opt/ease
ENV PATH=/opt/ease/bin:$PATH \
    NUMBA_CACHE_DIR=/data/kernels \
    PREFECT_HOME=/data/prefect \
    PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
CMD ["ease", "serve"]
