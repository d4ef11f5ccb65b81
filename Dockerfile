FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# Such as "--no-default-features --features api,telegram".
ARG CARGO_FLAGS
# hadolint ignore=SC2086
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo install --locked --path . --root /out $CARGO_FLAGS

# The agent's shell needs a whole userland, so this is no `scratch` image.
FROM debian:bookworm-slim
# Debian drops a version once it has a fix, so a pin would only break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl tini tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 peacrab \
    && install -d -m 700 -o peacrab -g peacrab /data
COPY --from=build /out/bin/peacrab /usr/local/bin/

USER 1000:1000
ENV LANG=C.UTF-8 PEACRAB_HOME=/data PEACRAB_LISTEN=0.0.0.0:18800
VOLUME /data
EXPOSE 18800
HEALTHCHECK CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:18800/healthz"]
# tini passes signals on, and reaps the orphans that commands leave.
ENTRYPOINT ["tini", "--", "peacrab"]
CMD ["serve"]
