# From the repository's root:
# docker buildx build --platform linux/amd64,linux/arm64 --file infra/edge.Dockerfile --tag herdmark-edge .
# Python 3.12 is the one for which pyrealsense2 has a wheel on both.
FROM python:3.12-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/herdmark \
 && /opt/herdmark/bin/pip install --no-cache-dir pip==25.2 \
 && /opt/herdmark/bin/pip install --no-cache-dir --constraint requirements.txt --group edge \
 && /opt/herdmark/bin/pip install --no-cache-dir --no-deps .

FROM python:3.12-slim-bookworm
# Debian keeps only a package's newest version, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install --yes --no-install-recommends libusb-1.0-0 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 1000 --create-home --groups video,plugdev herdmark
COPY --from=build /opt/herdmark /opt/herdmark
ENV PATH=/opt/herdmark/bin:$PATH HOME=/home/herdmark
USER 1000
WORKDIR /home/herdmark
# The spool is here, and must outlive the container.
VOLUME /home/herdmark
CMD ["herdmark", "edge", "/etc/herdmark/edge.toml"]
