# From the top of the repository: docker build --file deploy/Dockerfile --tag outlane .
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/outlane \
    && /opt/outlane/bin/pip install --no-cache-dir --constraint constraints.txt ".[registry]"

FROM python:3.11-slim
COPY --from=build /opt/outlane /opt/outlane
RUN useradd --uid 10001 --no-create-home outlane && install -d -o outlane /models

# numba must be able to write its cache, and compiles for the processor that it finds.
# So /tmp is the one place that has to be writable.
ENV PATH=/opt/outlane/bin:$PATH \
    NUMBA_CACHE_DIR=/tmp/numba \
    OUTLANE_METRICS_HOST=0.0.0.0 \
    OUTLANE_METRICS_PORT=9464
USER 10001:10001
EXPOSE 9464
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]
ENTRYPOINT ["outlane"]
CMD ["--help"]
