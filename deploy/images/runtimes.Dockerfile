# The three runtimes, one target each: python-env, node-env and binary-env. The context is the
# repository. scripts/images builds them.

# tini is each image's first process. It collects the processes that functions leave behind, and lets
# SIGTERM end a runtime that is still starting.
FROM debian:12-slim AS common
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        ca-certificates netbase tini \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt \
    && useradd --uid 65532 --key UID_MAX=65532 --key GID_MAX=65532 --home-dir /tmp --no-log-init troupe
ENV HOME=/tmp LANG=C.UTF-8 USERFUNCVOL=/userfunc
WORKDIR /tmp
EXPOSE 8888

FROM common AS with-python
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends python3 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt

FROM with-python AS installed
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends npm python3-pip \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt
COPY deploy/images/with-certificates /usr/local/bin/
COPY runtimes /source
ARG PIP_INDEX_URL
ARG NPM_CONFIG_REGISTRY
RUN --mount=type=secret,id=certificates \
    with-certificates /source/install /opt/troupe && chmod -R a+rX /opt/troupe

FROM with-python AS python-env
USER 65532:65532
ENTRYPOINT ["tini", "--", "/usr/bin/python3", "-sP", "-S", "-B", "/opt/troupe/python/server.py"]
COPY --from=installed /opt/troupe/python /opt/troupe/python

FROM with-python AS binary-env
USER 65532:65532
ENTRYPOINT ["tini", "--", "/usr/bin/python3", "-I", "-S", "-B", "/opt/troupe/binary/server.py"]
COPY --from=installed /opt/troupe/binary /opt/troupe/binary

FROM common AS node-env
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends nodejs \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt
USER 65532:65532
ENTRYPOINT ["tini", "--", "/usr/bin/node", "/opt/troupe/nodejs/server.js"]
COPY --from=installed /opt/troupe/nodejs /opt/troupe/nodejs
