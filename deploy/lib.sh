# shellcheck shell=bash
# What the scripts in this folder share. Sourced, not run.

DEPLOY=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export LC_ALL=C

say() { printf '%s\n' "$*" >&2; }

die() {
  say "${0##*/}: $*"
  exit 1
}

need() {
  local tool
  for tool; do
    command -v "$tool" >/dev/null || die "$tool is needed, and is not on PATH"
  done
}

# render NAMESPACE MANAGER [helm option...]: the chart as plain manifests, under upstream's object names.
render() {
  helm template vpa "$DEPLOY/chart" --namespace "$1" --set-string "commonLabels.app\.kubernetes\.io/managed-by=$2" "${@:3}"
}
