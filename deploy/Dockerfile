# From the root of the repository: docker build -f deploy/Dockerfile -t triage-node .

FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY triage_node triage_node
RUN python -m venv /opt/triage-node && /opt/triage-node/bin/pip install --no-cache-dir .

FROM python:3.12-slim
COPY --from=build /opt/triage-node /opt/triage-node
RUN useradd --uid 10001 --create-home triage && install -d -o triage -m 700 /data
USER 10001

# Kernels are compiled for the host's processor at the first start, and kept with the data.
# On this address the node starts only if TRIAGE_PEERS lists who may call it.
ENV PATH=/opt/triage-node/bin:$PATH \
    NUMBA_CACHE_DIR=/data/kernels \
    TRIAGE_DATA_DIR=/data \
    TRIAGE_HOST=0.0.0.0
VOLUME /data
EXPOSE 11112

HEALTHCHECK --interval=10s --start-period=120s CMD ["python", "-c", \
    "import os, urllib.request as r; r.urlopen('http://127.0.0.1:%s/healthz' % os.getenv('TRIAGE_HTTP_PORT', 8080))"]
ENTRYPOINT ["triage-node"]
CMD ["serve"]
