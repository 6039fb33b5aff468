#!/usr/bin/env bash
# Usage: compile.sh DIR
# Builds the three daemons as static Linux binaries and copies them to DIR.
set -euo pipefail
# shellcheck source=deploy/lib.sh
. "$(dirname "$0")/lib.sh"
[[ $# == 1 ]] || die "$(usage)"
need cargo

# An older glibc loads its DNS resolver from a shared library, which the images do not have.
libc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || libc="glibc 0"
printf '%s\n' 2.34 "${libc#glibc }" | sort -CV ||
  die "static binaries need glibc 2.34 or later; set PLATFORM (such as linux/amd64) to compile in a container"

# Naming the target keeps the flag away from procedural macros, which cannot be static.
target=$(rustc -vV | sed -n 's/^host: //p')
target_dir=${CARGO_TARGET_DIR:-$DEPLOY/../target}
RUSTFLAGS="${RUSTFLAGS:+$RUSTFLAGS }-C target-feature=+crt-static" cargo build --release --locked \
  --manifest-path "$DEPLOY/../Cargo.toml" --target "$target" --target-dir "$target_dir" "${ALL_COMPONENTS[@]/#/--bin=}"

mkdir -p "$1"
cp "${ALL_COMPONENTS[@]/#/$target_dir/$target/release/}" "$1"
