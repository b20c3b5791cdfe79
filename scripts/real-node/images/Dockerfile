# The images of the node tests. No registry is used: images.ts gathers the files from installed programs.

FROM scratch AS pause
COPY busybox /
ENTRYPOINT ["/bin/sleep", "inf"]

FROM scratch AS app
COPY busybox /
COPY app /app
ENV PATH=/bin
CMD ["/app/start"]

# Stands in for the distroless image: Node and its libraries, no shell, and its working directory.
FROM scratch AS runtime
COPY node /
WORKDIR /home/nonroot

# Stands in for the official Node image.
FROM scratch AS build
COPY busybox /
COPY node /
COPY npm /
ENV PATH=/nodejs/bin:/bin HOME=/root
ENV NODE_EXTRA_CA_CERTS=/run/extra-ca.crt npm_config_prefer_offline=true npm_config_audit=false
