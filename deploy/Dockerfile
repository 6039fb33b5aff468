# One target for each component. deploy/images.sh drives this; by hand, from the repository's root:
#   docker build -f deploy/Dockerfile --target recommender .

# "compiled" builds the binaries here. "prebuilt" takes them, and ca-certificates.crt, from the context.
ARG FILES=compiled

FROM docker.io/library/rust:1.95-bookworm AS compiler
WORKDIR /src
COPY . .
RUN deploy/compile.sh /out && cp /etc/ssl/certs/ca-certificates.crt /out/

FROM scratch AS compiled
COPY --from=compiler /out/ /

FROM scratch AS prebuilt
COPY . /

FROM ${FILES} AS files

FROM scratch AS base
COPY --from=files /ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
USER 65534:65534

FROM base AS recommender
COPY --from=files /recommender /recommender
ENTRYPOINT ["/recommender"]

FROM base AS updater
COPY --from=files /updater /updater
ENTRYPOINT ["/updater"]

FROM base AS admission-controller
COPY --from=files /admission-controller /admission-controller
ENTRYPOINT ["/admission-controller"]
