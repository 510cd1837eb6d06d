# One service's image, for amd64 or arm64. It needs BuildKit:
#   docker build -f docker/Dockerfile --build-arg SERVICE=registry .
#
# The layers go from what all images share to what one needs. doorward itself comes last, so that a
# change to it installs no library again.

# Debian, with `python` and pip.
ARG BASE_IMAGE=python:3.11-slim-bookworm
# The stage that this image shares with others: core, samples or vision. EXTRAS adds what it lacks.
ARG SHARED=core

# Only lent to the steps that install something, so that no image holds it.
FROM $BASE_IMAGE AS installer
ARG PACKAGE_INDEX
COPY constraints.txt /installer/
RUN python -m pip install --no-cache-dir ${PACKAGE_INDEX:+--index-url "$PACKAGE_INDEX"} \
    --target /installer --constraint /installer/constraints.txt uv
COPY --chmod=755 docker/install-libraries /installer/
COPY pyproject.toml /installer/

FROM $BASE_IMAGE AS system
# For .local names, this library asks the host's Avahi. Installing its package would bring a second Avahi.
RUN cd "$(mktemp -d)" && apt-get update && apt-get download libnss-mdns && dpkg --extract ./*.deb . \
    && find . -name libnss_mdns4_minimal.so.2 -exec cp {} /usr/lib/ \; \
    && sed -i 's/^hosts:.*/hosts: files mdns4_minimal dns/' /etc/nsswitch.conf \
    && rm -rf "$PWD" /var/lib/apt/lists/*
# compose.yaml mounts the site's `public` folder, where these files stay current.
# The standby's lead nowhere, unless the bundle is of a door with offline_hours.
RUN mkdir -p /site/tls /site/standby \
    && ln -s public/directory.json /site/directory.json \
    && ln -s ../public/authority.crt /site/tls/authority.crt \
    && ln -s ../public/standby/doorward.toml /site/standby/doorward.toml \
    && ln -s ../public/standby/directory.json /site/standby/directory.json \
    && ln -s ../public/standby/edition /site/standby/edition \
    && ln -s ../public/standby/calibration /site/standby/calibration
# A new volume takes its folder's mode. `state` is not sticky, so that another OWNER can replace the last one's files.
RUN useradd --uid 1000 doorward && install -d -m 1777 /cache && install -d -m 0777 /site/state \
    && python -m venv --without-pip /opt/doorward

FROM system AS core
ARG PACKAGE_INDEX
RUN --mount=from=installer,source=/installer,target=/installer /installer/install-libraries

FROM core AS samples
ARG PACKAGE_INDEX
RUN --mount=from=installer,source=/installer,target=/installer /installer/install-libraries samples

FROM samples AS vision
ARG PACKAGE_INDEX
RUN --mount=from=installer,source=/installer,target=/installer /installer/install-libraries vision

FROM system AS package
ARG PACKAGE_INDEX
WORKDIR /source
COPY . .
RUN --mount=from=installer,source=/installer,target=/installer \
    /installer/bin/uv pip install --no-cache ${PACKAGE_INDEX:+--default-index "$PACKAGE_INDEX"} \
    --python /opt/doorward --compile-bytecode --no-deps .

FROM $SHARED
ARG DEBIAN_PACKAGES
RUN if [ -n "$DEBIAN_PACKAGES" ]; then \
      apt-get update && apt-get install -y --no-install-recommends $DEBIAN_PACKAGES && rm -rf /var/lib/apt/lists/*; \
    fi
ARG PACKAGE_INDEX
ARG SERVICE
ARG EXTRAS=$SERVICE
RUN --mount=from=installer,source=/installer,target=/installer /installer/install-libraries "$EXTRAS"
COPY --from=package /opt/doorward /opt/doorward
ENV SERVICE=$SERVICE PATH=/opt/doorward/bin:$PATH USER=doorward HOME=/tmp DOORWARD_HEALTH_SOCKET=/tmp/health
ENV DOORWARD_SITE=/site DOORWARD_MODELS=/models NUMBA_CACHE_DIR=/cache XDG_CACHE_HOME=/cache
# A new /cache volume starts with this. numba uses only a cache that it can write to, and OWNER may be any user.
RUN case "$SERVICE" in *-matcher) doorward compile && chmod -R a+rwX /cache;; esac
USER 1000
VOLUME /cache
# A matcher compiles again on another kind of processor than the one that built its image.
HEALTHCHECK --interval=30s --timeout=15s --start-period=4m \
    CMD python -m doorward.cli.health_socket "$DOORWARD_HEALTH_SOCKET"
CMD exec doorward run "$SERVICE" ${DOOR:+--door "$DOOR"}
