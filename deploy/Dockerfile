# From the repository's root:
#   docker build --file deploy/Dockerfile --tag faultgate:0.1.0 .

# Needs Rust, a C compiler, a static C library and CA certificates.
ARG BUILDER=rust:1.95-bookworm
# The binary is static, so any base will do.
ARG RUNTIME=scratch

FROM ${BUILDER} AS build
ARG CARGO_PROFILE=release
WORKDIR /src
COPY . .
# Naming the target keeps RUSTFLAGS away from procedural macros, which cannot be static.
RUN --mount=type=cache,target=/cache \
    CARGO_HOME=/cache/cargo RUSTFLAGS="-C target-feature=+crt-static" \
    cargo install --locked --path crates/gateway --profile "${CARGO_PROFILE}" \
      --target "$(rustc --print host-tuple)" --target-dir /cache/target --root /out

FROM ${RUNTIME}
LABEL org.opencontainers.image.title="faultgate" \
      org.opencontainers.image.description="An error gateway: failure records in, a tiered feed out" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/faultgate /usr/local/bin/
COPY LICENSE /usr/share/doc/faultgate/
# The binary's own default is loopback, which nothing outside a container can reach. On this
# address it starts only with tokens, client certificates or FAULTGATE_AUTH_OPEN=true.
ENV PATH=/usr/local/bin:/usr/bin:/bin \
    FAULTGATE_LISTEN=0.0.0.0:7477 \
    FAULTGATE_OPS_LISTEN=0.0.0.0:9477
# An arena for each thread costs about 5 MiB in a storm, and gains no speed.
ENV MALLOC_ARENA_MAX=1
# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 7477 9477
HEALTHCHECK --interval=10s --timeout=5s CMD ["faultgate", "health"]
ENTRYPOINT ["faultgate"]
CMD ["serve"]
