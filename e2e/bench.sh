#!/usr/bin/env bash
# Usage: bench.sh [PART [ARGUMENT...]]
# Builds the programs as the images hold them and runs one part of the benchmark, by default `compare`.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$(rustc -vV | sed -n 's/^host: //p')
RUSTFLAGS="${RUSTFLAGS:+$RUSTFLAGS }-C target-feature=+crt-static" \
  cargo build --release --locked --target "$target" --bin={recommender,updater,admission-controller,kubectl-vpa,example-plugin,bench}
bench=("${CARGO_TARGET_DIR:-target}/$target/release/bench" "${@:-compare}")

[[ -n ${UPSTREAM_BIN:-} ]] || exec "${bench[@]}"
# Upstream's webhook listens on every interface, so it is given a network that has only loopback.
exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "${bench[@]}"
