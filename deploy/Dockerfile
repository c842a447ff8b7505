# From the root of the repository: docker build -f deploy/Dockerfile -t triage-node .

FROM debian:13-slim AS base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 tzdata \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/triage-node/bin:$PATH

FROM base AS build
RUN apt-get update && apt-get install --yes --no-install-recommends binutils python3-venv
WORKDIR /source
COPY pyproject.toml README.md LICENSE .ci/constraints.txt deploy/precompile.py ./
COPY triage_node triage_node
RUN python3 -m venv /opt/triage-node \
    && pip install --no-cache-dir --constraint constraints.txt '.[postgresql]' \
    && pip uninstall --yes pip \
    && strip /opt/triage-node/lib/*/site-packages/llvmlite/binding/libllvmlite.so
RUN python -I precompile.py

FROM base
COPY --from=build /opt/triage-node /opt/triage-node
COPY --chmod=644 deploy/healthcheck.py /opt/triage-node/
RUN useradd --uid 10001 --no-create-home --home-dir /data triage \
    && install -d -o triage -g triage -m 700 /data
USER 10001

# On a processor unlike the builder's, the kernels are compiled again once, and kept with the data.
# On this address the node starts only if `peers` lists who may call it.
ENV NUMBA_CACHE_DIR=/data/kernels \
    TRIAGE_DATA_DIR=/data \
    TRIAGE_HOST=0.0.0.0
VOLUME /data
EXPOSE 8080 11112

HEALTHCHECK --interval=10s --start-period=120s CMD ["python", "/opt/triage-node/healthcheck.py"]
ENTRYPOINT ["triage-node"]
CMD ["serve"]
