# The runtimes and their builders, one target each: python-env, node-env, binary-env, python-builder,
# node-builder and binary-builder. The context is the repository. scripts/images builds them.

# tini is each image's first process. It collects the processes that functions leave behind, and lets
# SIGTERM end a runtime that is still starting.
FROM debian:12-slim AS common
COPY deploy/images/install-packages /usr/local/sbin/
RUN install-packages ca-certificates netbase tini \
    && useradd --uid 65532 --key UID_MAX=65532 --key GID_MAX=65532 --home-dir /tmp --no-log-init troupe
ENV HOME=/tmp LANG=C.UTF-8 USERFUNCVOL=/userfunc
WORKDIR /tmp

FROM common AS with-python
RUN install-packages python3

FROM with-python AS with-installers
RUN install-packages npm python3-pip

FROM with-installers AS installed
COPY deploy/images/with-certificates /usr/local/bin/
COPY runtimes /source
ARG PIP_INDEX_URL
ARG NPM_CONFIG_REGISTRY
RUN --mount=type=secret,id=certificates \
    with-certificates /source/install /opt/troupe && chmod -R a+rX /opt/troupe

FROM with-python AS python-env
USER 65532:65532
EXPOSE 8888
ENTRYPOINT ["tini", "--", "/usr/bin/python3", "-sP", "-S", "-B", "/opt/troupe/python/server.py"]
COPY --from=installed /opt/troupe/python /opt/troupe/python

FROM with-python AS binary-env
USER 65532:65532
EXPOSE 8888
ENTRYPOINT ["tini", "--", "/usr/bin/python3", "-I", "-S", "-B", "/opt/troupe/binary/server.py"]
COPY --from=installed /opt/troupe/binary /opt/troupe/binary

FROM common AS node-env
RUN install-packages nodejs
USER 65532:65532
EXPOSE 8888
ENTRYPOINT ["tini", "--", "/usr/bin/node", "/opt/troupe/nodejs/server.js"]
COPY --from=installed /opt/troupe/nodejs /opt/troupe/nodejs

# The builders differ only in their last, small layer. A build is not root and cannot install tools,
# so BUILD_TOOLS names what packages without a ready-made binary need. It may be empty.
FROM with-installers AS any-builder
ARG BUILD_TOOLS="curl g++ git make pkg-config python3-dev"
RUN install-packages $BUILD_TOOLS \
    && ln -s /opt/troupe/builder/bin/serve-builds /builder \
    && ln -s /opt/troupe/builder/bin/build /build \
    && ln -s /opt/troupe/builder/bin/build /usr/local/bin/build \
    && install -d -o 65532 -g 65532 /packages
ENV PATH=/opt/troupe/builder/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 65532:65532
EXPOSE 8001
CMD ["/builder", "/packages"]

FROM any-builder AS python-builder
COPY --from=installed /opt/troupe/python-builder /opt/troupe/builder

FROM any-builder AS node-builder
COPY --from=installed /opt/troupe/nodejs-builder /opt/troupe/builder

FROM any-builder AS binary-builder
COPY --from=installed /opt/troupe/binary-builder /opt/troupe/builder
