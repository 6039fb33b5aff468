#!/usr/bin/env bash
# Usage: real-node.sh node | kind | upstream [FILTER]
# Starts a cluster, builds and loads our images, runs e2e/tests/real_node there, and removes the cluster.
#
#   node      on e2e/node/node.sh; needs root
#   kind      on a new kind cluster, with metrics-server
#   upstream  on node.sh, the tests that mix our images with those of upstream 1.7.1, which need:
#               UPSTREAM_BIN        a folder of its three static binaries, or
#               UPSTREAM_IMAGES     a folder of its three images, as *.tar
#               UPSTREAM_MANIFESTS  its deploy folder
#               UPSTREAM_OLD_CRDS   the CRD file of its release 0.14
#
# BINARIES names a folder of our static binaries, to use in place of a release build.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=deploy/lib.sh
. deploy/lib.sh
unset REGISTRY TAG NAMESPACE FEATURE_GATES RECOMMENDER_NAME {RECOMMENDER,UPDATER,ADMISSION_CONTROLLER}_IMAGE

filter=${2:-} within=(env)
tests=(cargo test --workspace --locked --test real_node)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

start_node() {
  export NODE_STATE=$work/node CONTAINER_TOOL=buildah E2E_BUSYBOX=localhost/busybox:1 E2E_KUBECONFIG=$work/node/kubeconfig
  trap 'e2e/node/node.sh down && rm -rf "$work"' EXIT
  e2e/node/node.sh up
  # A store of its own, which works on any file system and goes with the node.
  printf '[storage]\ndriver = "vfs"\ngraphroot = "%s/store"\nrunroot = "%s/run"\n' "$work" "$work" >"$work/storage.conf"
  export CONTAINERS_STORAGE_CONF=$work/storage.conf
  deploy/images.sh --save "$work/ours"
  check_sizes "$work"/ours/*.tar
  e2e/node/node.sh load "$work"/ours/*.tar
  within=(e2e/node/node.sh exec)
}

check_sizes() {
  local archive size
  for archive; do
    size=$(wc -c <"$archive")
    say "The image $(basename "$archive" .tar) takes $size bytes, uncompressed"
    ((size <= 15000000)) || die "an image may take at most 15 MB"
  done
}

load_upstream() {
  if [[ -z ${UPSTREAM_IMAGES:-} ]]; then
    UPSTREAM_IMAGES=$work/upstream
    BINARIES=$UPSTREAM_BIN REGISTRY=registry.k8s.io/autoscaling TAG=1.7.1 deploy/images.sh --save "$UPSTREAM_IMAGES"
  fi
  e2e/node/node.sh load "$UPSTREAM_IMAGES"/*.tar
}

start_kind() {
  need kind kubectl
  export E2E_BUSYBOX=docker.io/library/busybox:1.37 E2E_KUBECONFIG=$work/kubeconfig KUBECONFIG=$work/kubeconfig
  trap 'kind delete cluster --name "vpa-rs-$$" && rm -rf "$work"' EXIT
  kind create cluster --name "vpa-rs-$$" --image kindest/node:v1.34.0 --wait 5m
  kubectl apply --filename https://github.com/kubernetes-sigs/metrics-server/releases/download/v0.8.0/components.yaml
  # The certificates of kind's kubelets are self-signed.
  kubectl --namespace kube-system patch deployment metrics-server --type json \
    --patch '[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"--kubelet-insecure-tls"}]'
  kubectl wait apiservice/v1beta1.metrics.k8s.io --for condition=Available --timeout 5m
  TAG=$(version) deploy/vpa-up.sh
}

run() { "${within[@]}" "${tests[@]}" -- --ignored "$filter" "$@"; }

case ${1:-} in
  node | kind)
    "${tests[@]}" --no-run
    "start_$1"
    # The first group shares one install. Each test of the second changes the install or fills the node.
    run --test-threads 16 --skip alone:: --skip upstream::
    run --test-threads 1 --skip workloads:: --skip upstream::
    ;;
  upstream)
    [[ -d ${UPSTREAM_IMAGES:-${UPSTREAM_BIN:-}} && -d ${UPSTREAM_MANIFESTS:-} && -f ${UPSTREAM_OLD_CRDS:-} ]] || die "$(usage)"
    "${tests[@]}" --no-run
    start_node
    load_upstream
    run --test-threads 1 --skip workloads:: --skip alone::
    ;;
  -h | --help) usage ;;
  *) die "$(usage)" ;;
esac
