# From the repository's root: docker build -f deploy/Dockerfile -t streamrec:0.3.0 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY streamrec streamrec
RUN python -m venv /opt/streamrec && /opt/streamrec/bin/pip install --no-cache-dir ".[avro]"

FROM python:3.11-slim
COPY --from=build /opt/streamrec /opt/streamrec
# Kernels are compiled for the machine that runs them, and /tmp is all that must be writable.
ENV PATH=/opt/streamrec/bin:$PATH \
    NUMBA_CACHE_DIR=/tmp/numba \
    STREAMREC_LOG_FORMAT=json
USER 10001:10001
EXPOSE 8000 9100
ENTRYPOINT ["streamrec"]
CMD ["--help"]
