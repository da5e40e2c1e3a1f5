# From the root of the repository: docker build -f deploy/Dockerfile -t tenure .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/tenure ./cmd/tenure \
    && mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/tenure /usr/local/bin/tenure
COPY --from=build --chown=65532:65532 /out/data /data
ENV TENURE_DATA_DIR=/data \
    TENURE_HTTP_ADDR=0.0.0.0:7420 \
    TENURE_RAFT_ADDR=0.0.0.0:7421 \
    TENURE_GOSSIP_ADDR=0.0.0.0:7422
VOLUME /data
EXPOSE 2379 7420 7421 7422 7422/udp
ENTRYPOINT ["/usr/local/bin/tenure"]
CMD ["serve"]
