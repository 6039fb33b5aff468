#!/usr/bin/env bash
# Usage: images.sh [--push] [--save DIR] [component...]
# Builds $REGISTRY/vpa-<component>:$TAG, for all three components if none is named.
#
#   --push          push each image
#   --save DIR      write each image to DIR/<component>.tar
#   REGISTRY, TAG   default: localhost/vpa-rs, and the version
#   CONTAINER_TOOL  docker, podman or buildah; default: the first of them that works
#   PLATFORM        such as linux/arm64: compile in a container, as is always done outside Linux
#   BINARIES        a folder of static binaries to pack, in place of compiling
#   CA_ROOTS        the PEM bundle that the images trust; default: that of the system that compiles
set -euo pipefail
# shellcheck source=deploy/lib.sh
. "$(dirname "$0")/lib.sh"

push=false save='' components=()
while (($#)); do
  case $1 in
    --push) push=true ;;
    --save) save=${2:?--save needs a folder} && shift ;;
    -h | --help) usage && exit ;;
    *) check_component "$1" && components+=("$1") ;;
  esac
  shift
done
((${#components[@]})) || components=("${ALL_COMPONENTS[@]}")

# A docker client is often installed with no engine behind it.
working_tool() {
  local tool
  for tool in docker podman buildah; do
    "$tool" info >/dev/null 2>&1 && echo "$tool" && return
  done
  die "none of docker, podman and buildah works here; install or start one"
}

system_roots() {
  local file
  for file in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem; do
    [[ -s $file ]] && echo "$file" && return
  done
  die "found no CA roots; name a PEM bundle in CA_ROOTS"
}

tool=${CONTAINER_TOOL:-$(working_tool)}
contains "$tool" docker podman buildah || die "CONTAINER_TOOL is '$tool'; use docker, podman or buildah"
build=("$tool" build --file "$DEPLOY/Dockerfile" ${PLATFORM:+--platform "$PLATFORM"})

if [[ -z ${BINARIES:-} && (-n ${PLATFORM:-} || $(uname -s) != Linux) ]]; then
  [[ -z ${CA_ROOTS:-} ]] || die "CA_ROOTS does not apply when compiling in a container"
  context=$DEPLOY/..
else
  context=$(mktemp -d)
  trap 'rm -rf "$context"' EXIT
  roots=${CA_ROOTS:-$(system_roots)}
  install -m 644 "$roots" "$context/ca-certificates.crt"
  [[ -n ${BINARIES:-} ]] || "$DEPLOY/compile.sh" "$context/built"
  install -m 755 "${components[@]/#/${BINARIES:-$context/built}/}" "$context"
  rm -rf "$context/built"
  build+=(--build-arg FILES=prebuilt)
fi

for component in "${components[@]}"; do
  image=${REGISTRY:-$LOCAL_REGISTRY}/vpa-$component:${TAG:-$(version)}
  say "Building $image with $tool"
  "${build[@]}" --quiet --target "$component" --tag "$image" "$context" >/dev/null
  if $push; then "$tool" push "$image" >&2; fi
  [[ -n $save ]] || continue
  archive=$save/$component.tar
  mkdir -p "$save"
  rm -f "$archive"
  if [[ $tool == buildah ]]; then
    buildah push --quiet "$image" "docker-archive:$archive:$image"
  else
    "$tool" save --output "$archive" "$image"
  fi
done
