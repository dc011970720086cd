# From the repository's root: docker build --file infra/platform.Dockerfile --tag herdmark .
FROM python:3.12-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/herdmark \
 && /opt/herdmark/bin/pip install --no-cache-dir --constraint requirements.txt .

FROM python:3.12-slim-bookworm
# KubeRay's probes use wget. Debian keeps only a package's newest version, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install --yes --no-install-recommends libusb-1.0-0 wget \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 1000 --create-home herdmark \
 && ln -s /opt/herdmark/bin/ray /opt/herdmark/bin/herdmark /usr/local/bin/
COPY --from=build /opt/herdmark /opt/herdmark
ENV PATH=/opt/herdmark/bin:$PATH HOME=/home/herdmark
USER 1000
WORKDIR /home/herdmark
CMD ["herdmark", "--help"]
