# From the top of the checkout:  docker build -f packaging/Dockerfile -t mvee .
# It needs no added capability:  docker run --rm mvee -- ls /
FROM debian:12 AS build
COPY . /source
WORKDIR /source
# Debian's CMake is too old.
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip && pip install --break-system-packages 'cmake>=4.4'
RUN MVEE_BUILD=/build scripts/build -DMVEE_TESTS=OFF && cd /build && cpack

FROM debian:12-slim
COPY --from=build /build/mvee_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/mvee_*.deb && rm -rf /tmp/*.deb /var/lib/apt/lists
ENTRYPOINT ["mvee", "run"]
