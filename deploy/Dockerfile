# From the repository's root: docker build -f deploy/Dockerfile -t recrawl .
FROM golang:1.27 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /recrawl ./cmd/recrawl

FROM debian:stable-slim
# Add chromium for `render`, and python3-grpcio and python3-protobuf for plugins in Python.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home recrawl
COPY --from=build /recrawl /usr/local/bin/
USER recrawl
WORKDIR /home/recrawl
ENTRYPOINT ["recrawl"]
CMD ["serve"]
