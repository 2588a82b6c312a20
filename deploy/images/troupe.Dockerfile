# Troupe itself: the node, the sidecar of function pods, and the CLI. scripts/images builds it.

# `compiled` builds the repository, which is the context. `prebuilt` takes the context's file `troupe`.
ARG BINARY=compiled

FROM debian:12-slim AS compiled
WORKDIR /source
COPY scripts/common.sh scripts/setup scripts/
RUN scripts/setup
COPY . .
ARG PIP_INDEX_URL
ARG NPM_CONFIG_REGISTRY
RUN --mount=type=secret,id=certificates \
    deploy/images/with-certificates scripts/build && install -s build/troupe /troupe

FROM scratch AS prebuilt
COPY troupe /troupe

FROM ${BINARY} AS binary

FROM debian:12-slim AS troupe
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        ca-certificates libarchive13 libboost-json1.81.0 libcaf-core0.17 libcaf-io0.17 \
        libcaf-openssl0.17 libcctz2 libnats3.4 librdkafka1 libre2-9 libsimdjson14 libspdlog1.10 \
        libboost-url1.81.0 libcurl4 libseccomp2 libsqlite3-0 libssl3 libyaml-cpp0.7 \
        libnghttp2-14 libpq5 tzdata \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt \
    && useradd --uid 65532 --key UID_MAX=65532 --key GID_MAX=65532 --home-dir /tmp --no-log-init troupe
USER 65532:65532
EXPOSE 8888 8889 8890
ENTRYPOINT ["/usr/local/bin/troupe"]
COPY --from=binary /troupe /usr/local/bin/troupe
