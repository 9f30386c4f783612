# From the repository's root: docker build -f deploy/Dockerfile -t nodgate .
FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements/build.txt requirements/runtime.txt requirements/
RUN pip install --require-hashes -r requirements/build.txt \
 && python -m venv /opt/nodgate \
 && /opt/nodgate/bin/pip install --require-hashes -r requirements/runtime.txt
COPY . .
RUN hatchling build --target wheel \
 && /opt/nodgate/bin/pip install --no-deps --no-index dist/*.whl

FROM python:3.11-slim-bookworm
RUN groupadd --gid 10001 nodgate \
 && useradd --uid 10001 --gid 10001 --no-create-home --shell /usr/sbin/nologin nodgate \
 && install -d -o 10001 -g 10001 -m 0700 /var/lib/nodgate
COPY --from=build /opt/nodgate /opt/nodgate
ENV PATH=/opt/nodgate/bin:$PATH STATE_DIRECTORY=/var/lib/nodgate
USER 10001:10001
# Mount nodgate.yml and its workflows here. Every command then finds them.
WORKDIR /etc/nodgate
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["nodgate"]
CMD ["serve"]
