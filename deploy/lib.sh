# shellcheck shell=bash
# What the scripts in this folder share. Sourced, not run. Keeps to bash 3.2, which macOS ships.

DEPLOY=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
ALL_COMPONENTS=(recommender updater admission-controller)
# shellcheck disable=SC2034
LOCAL_REGISTRY=localhost/vpa-rs
export LC_ALL=C

say() { printf '%s\n' "$*" >&2; }

die() {
  say "${0##*/}: $*"
  exit 1
}

# Prints the comment at the top of the running script.
usage() { sed -n '1d; /^#/!q; s/^# \{0,1\}//p' "$0"; }

need() {
  local tool
  for tool; do
    command -v "$tool" >/dev/null || die "$tool is needed, and is not on PATH"
  done
}

# contains WORD LIST...
contains() { [[ $1 != *[[:space:]]* && " ${*:2} " == *" $1 "* ]]; }

check_component() {
  contains "$1" "${ALL_COMPONENTS[@]}" || die "'$1' is no option or component (${ALL_COMPONENTS[*]}); see --help"
}

version() { sed -n 's/^appVersion: //p' "$DEPLOY/chart/Chart.yaml"; }

# render NAMESPACE MANAGER [helm option...]: the chart as plain manifests, under upstream's object names.
render() {
  helm template vpa "$DEPLOY/chart" --namespace "$1" --set-string "commonLabels.app\.kubernetes\.io/managed-by=$2" "${@:3}"
}
