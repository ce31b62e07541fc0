# The release's binary, with no shell. docs/reference/install.md says how to run it.

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=v0.0.0-devel
RUN go run ./internal/release -out /dist -targets "linux/$TARGETARCH" "$VERSION"

WORKDIR /image
RUN mkdir -p etc/proviso etc/ssl/certs usr/local/bin usr/share/doc/proviso var/lib/proviso \
 && mkdir -m 1777 tmp \
 && tar -xzf /dist/*.tar.gz --strip-components=1 -C usr/share/doc/proviso \
 && mv usr/share/doc/proviso/proviso usr/local/bin/ \
 && cp /etc/ssl/certs/ca-certificates.crt etc/ssl/certs/ \
 && echo 'proviso:x:65532:65532::/var/lib/proviso:/sbin/nologin' >etc/passwd \
 && echo 'proviso:x:65532:' >etc/group \
 && chown 65532:65532 var/lib/proviso

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin HOME=/var/lib/proviso
# By number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# Every command finds proviso.yaml here, under `docker exec` too.
WORKDIR /etc/proviso
VOLUME /var/lib/proviso
EXPOSE 7740
ENTRYPOINT ["proviso"]
# A published port does not reach the container's loopback, which is the default.
CMD ["serve", "--listen", ":7740"]
