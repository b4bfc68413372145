# Any Debian-like image with Python 3.11 or newer as `python` will do.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
ARG EXTRAS=postgres
RUN python -m venv /opt/reconciler
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY specs specs
COPY reconciler reconciler
RUN /opt/reconciler/bin/pip install --no-cache-dir -c constraints.txt ".[${EXTRAS}]"

FROM ${BASE}
# The group is root's, as platforms that pick a user id of their own expect.
RUN useradd --uid 10001 --gid 0 --no-create-home --home-dir /var/lib/reconciler reconciler \
    && install -d -o reconciler -g 0 -m 0770 /var/lib/reconciler
COPY --from=build /opt/reconciler /opt/reconciler

ENV PATH=/opt/reconciler/bin:${PATH} \
    RECONCILER_SPECS=/specs \
    RECONCILER_HOME=/var/lib/reconciler \
    RECONCILER_LISTEN=0.0.0.0:8080
USER 10001
WORKDIR /var/lib/reconciler
VOLUME /var/lib/reconciler
EXPOSE 8080

# http.client, unlike urllib, takes no proxy from the environment.
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["python", "-c", "\
import http.client, os, sys; \
port = int(os.environ['RECONCILER_LISTEN'].rpartition(':')[2]); \
daemon = http.client.HTTPConnection('127.0.0.1', port); \
daemon.request('GET', '/healthz'); \
sys.exit(daemon.getresponse().status != 200)"]

ENTRYPOINT ["reconciler"]
CMD ["daemon"]
