# An image of any one manager: see docs/managers/operating.md.
#
#   docker build --build-arg BINARY=mcs-manager --tag registry.example.com/mcs-manager:0.1.0 .

# Names the package to build, and the stage that becomes the image.
ARG BINARY=mcs-manager

# The same Debian release as the images below, whose glibc the binary links to.
FROM rust:1.95-bookworm AS source
WORKDIR /src
COPY . .

FROM source AS binary
ARG BINARY
ARG FEATURES=""
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --locked --release --package "$BINARY" --features "$FEATURES" \
    && install -D "target/release/$BINARY" "/out/$BINARY"

FROM source AS flux
ARG FLUX_VERSIONS=v2.7.0,v2.8.0
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo run --locked --package xtask -- flux-distribution --output /data "$FLUX_VERSIONS"

FROM rust:1.95-bookworm AS helm
ARG HELM_VERSION=v4.2.0
ARG TARGETARCH
WORKDIR /helm
RUN archive="helm-$HELM_VERSION-linux-$TARGETARCH.tar.gz" \
    && curl --fail --silent --show-error --location --remote-name-all \
        "https://get.helm.sh/$archive" "https://get.helm.sh/$archive.sha256sum" \
    && sha256sum --check "$archive.sha256sum" \
    && tar --extract --no-same-owner --strip-components 1 --file "$archive"

# glibc, libgcc and CA roots. Time zones are built into the one binary that reads them.
FROM gcr.io/distroless/cc-debian12:nonroot AS minimal
COPY --from=binary /out/ /usr/local/bin/
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532

FROM minimal AS mcs-manager
ENTRYPOINT ["/usr/local/bin/mcs-manager"]

FROM minimal AS postgreslet
# It looks for replacements of its manifests in ./external.
WORKDIR /
ENTRYPOINT ["/usr/local/bin/postgreslet"]

FROM minimal AS vsphere-manager
ENTRYPOINT ["/usr/local/bin/vsphere-manager"]

FROM minimal AS flux-manager
COPY --from=flux /data /data
ENTRYPOINT ["/usr/local/bin/flux-manager"]

FROM debian:bookworm-slim AS user-cluster-manager
# ssh refuses to run as a user who has no name. tini reaps the children of a git that was killed.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 nonroot \
    && useradd --no-log-init --create-home --uid 65532 --gid 65532 nonroot
COPY --from=helm /helm/helm /usr/local/bin/
COPY --from=binary /out/ /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/user-cluster-manager"]

FROM ${BINARY}
