# Each runtime has two targets, STEM-env and STEM-builder, where STEM is the first of the `images` in
# its descriptor.json. The context is the repository. scripts/images builds them.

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

FROM with-installers AS sources
COPY deploy/images/install-runtimes deploy/images/with-certificates /usr/local/bin/
COPY runtimes /source

# Go and FastAPI are installed apart, so that the other images do not wait for them.
FROM sources AS installed
ARG PIP_INDEX_URL
ARG NPM_CONFIG_REGISTRY
RUN --mount=type=secret,id=certificates with-certificates install-runtimes python nodejs binary

FROM sources AS installed-go
ARG PIP_INDEX_URL
RUN --mount=type=secret,id=certificates with-certificates install-runtimes go

FROM sources AS installed-fastapi
ARG PIP_INDEX_URL
RUN --mount=type=secret,id=certificates with-certificates install-runtimes fastapi

# Debian's Go is too old for most modules, but can fetch a current one.
FROM common AS go-release
RUN install-packages golang-go
COPY deploy/images/with-certificates /usr/local/bin/
COPY deploy/images/go-release /go-release
ARG GOPROXY
RUN --mount=type=secret,id=certificates with-certificates /go-release/fetch /usr/local/go

FROM with-python AS python-env
ENV PATH=/opt/troupe/python/bin:$PATH
USER 65532:65532
EXPOSE 8888
ENTRYPOINT ["tini", "--", "/usr/bin/python3", "-sP", "-S", "-B", "/opt/troupe/python/server.py"]
COPY --from=installed /opt/troupe/python /opt/troupe/python

FROM with-python AS binary-env
ENV PATH=/opt/troupe/binary/bin:$PATH
USER 65532:65532
EXPOSE 8888
ENTRYPOINT ["tini", "--", "/usr/bin/python3", "-I", "-S", "-B", "/opt/troupe/binary/server.py"]
COPY --from=installed /opt/troupe/binary /opt/troupe/binary

FROM common AS node-env
RUN install-packages nodejs
ENV PATH=/opt/troupe/nodejs/bin:$PATH
USER 65532:65532
EXPOSE 8888
ENTRYPOINT ["tini", "--", "/usr/bin/node", "/opt/troupe/nodejs/server.js"]
COPY --from=installed /opt/troupe/nodejs /opt/troupe/nodejs

FROM with-python AS python-fastapi-env
ENV PATH=/opt/troupe/fastapi/bin:$PATH
USER 65532:65532
EXPOSE 8888
ENTRYPOINT ["tini", "--", "/usr/bin/python3", "-sP", "-S", "-B", "/opt/troupe/fastapi/server.py"]
COPY --from=installed-fastapi /opt/troupe/fastapi /opt/troupe/fastapi

FROM with-python AS go-env
ENV PATH=/opt/troupe/go/bin:$PATH
USER 65532:65532
EXPOSE 8888
ENTRYPOINT ["tini", "--", "/usr/bin/python3", "-I", "-S", "-B", "/opt/troupe/go/server.py"]
COPY --from=installed-go /opt/troupe/go /opt/troupe/go

# The builders differ only in their last layers. A build is not root and cannot install tools,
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

FROM python-builder AS python-fastapi-builder

FROM any-builder AS node-builder
COPY --from=installed /opt/troupe/nodejs-builder /opt/troupe/builder

FROM any-builder AS binary-builder
COPY --from=installed /opt/troupe/binary-builder /opt/troupe/builder

FROM any-builder AS go-builder
COPY --from=go-release /usr/local/go /usr/local/go
COPY --from=installed-go /opt/troupe/go-builder /opt/troupe/builder
