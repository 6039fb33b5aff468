#!/usr/bin/env bash
# Usage: node.sh up | down | load ARCHIVE... | exec COMMAND...
# A one-node cluster with a real kubelet, containerd and cgroups, in private namespaces with no route out.
# Needs root. "exec" runs a command on its network, with KUBECONFIG set.
#
#   K8S_BIN      the folder that holds etcd, kubectl and the Kubernetes servers
#   METRICS_BIN  the kubelet-metrics program; without it the node has no metrics.k8s.io
#   NODE_STATE   where its files and logs go; default: target/node
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=deploy/lib.sh
. "$here/../../deploy/lib.sh"

state=$(realpath -m "${NODE_STATE:-$here/../../target/node}")
cgroup=vpa-node-$(cksum <<<"$state" | cut -d' ' -f1)
[[ $EUID == 0 ]] || die "a real node needs root"

if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
  cgroups=("/sys/fs/cgroup/$cgroup")
else
  cgroups=()
  while read -r mount; do cgroups+=("$mount/$cgroup"); done < <(findmnt --types cgroup --noheadings --list --output TARGET)
fi

# Prints the node's first process, after checking that the number has not been reused.
init_pid() {
  local pid
  pid=$(cat "$state/pid" 2>/dev/null) && grep -qs "/$cgroup" "/proc/$pid/cgroup" && echo "$pid"
}

running_pid() { init_pid || die "no node is running; start one with: make node-up"; }

install_packages() {
  local missing=()
  command -v containerd >/dev/null || missing+=(containerd)
  command -v runc >/dev/null || missing+=(runc)
  command -v ip >/dev/null || missing+=(iproute2)
  command -v openssl >/dev/null || missing+=(openssl)
  command -v buildah >/dev/null || missing+=(buildah)
  [[ -x /usr/lib/cni/bridge ]] || missing+=(containernetworking-plugins)
  command -v busybox >/dev/null && ! ldd "$(command -v busybox)" &>/dev/null || missing+=(busybox-static)
  ((${#missing[@]})) || return 0
  command -v apt-get >/dev/null || die "install your system's equivalents of: ${missing[*]}"
  say "Installing ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-remove --no-install-recommends "${missing[@]}" >/dev/null
}

make_cgroups() {
  local group file
  for group in "${cgroups[@]}"; do
    mkdir "$group"
    for file in memory.max memory.limit_in_bytes; do
      [[ ! -e $group/$file ]] || echo 4G >"$group/$file"
    done
    # Under cgroup v1 a new cpuset has no CPUs, and takes no process.
    [[ -e $group/cgroup.clone_children && -e $group/cpuset.cpus ]] || continue
    for file in cpuset.cpus cpuset.mems; do cat "$group/../$file" >"$group/$file"; done
  done
}

up() {
  local bin launcher
  bin=$(realpath "${K8S_BIN:?name the folder that holds the Kubernetes binaries}")
  ! init_pid >/dev/null || die "a node is already running; stop it with: make node-down"
  down
  install_packages
  mkdir -p "$state/log"
  ln -s "$bin" "$state/bin"
  [[ -z ${METRICS_BIN:-} ]] || cp "$METRICS_BIN" "$state/kubelet-metrics"
  make_cgroups
  setsid env -i PATH="$bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" HOME="$state" \
    unshare --net --mount --pid --uts --ipc --fork --kill-child "$here/init.sh" "$state" "${cgroups[@]}" \
    </dev/null &>"$state/log/init" &
  launcher=$!
  until [[ -e $state/ready ]]; do
    if ! kill -0 "$launcher" 2>/dev/null; then
      tail -n 8 "$state"/log/* | cut -c-300 >&2
      down
      die "the node did not start"
    fi
    sleep 0.2
  done
  say "The node is Ready. Try: $0 exec kubectl get nodes"
}

# The end of its first process ends every process, mount and interface of the node.
down() {
  local pid group deadline=$((SECONDS + 60))
  if pid=$(init_pid); then kill -KILL "$pid"; fi
  for group in "${cgroups[@]}"; do
    until [[ ! -d $group ]] || find "$group" -depth -type d -exec rmdir {} + 2>/dev/null; do
      ((SECONDS < deadline)) || die "$group still has processes"
      sleep 0.2
    done
  done
  [[ ! -e $state ]] || [[ -L $state/bin ]] || rmdir "$state" || die "$state is not a node's folder; choose another NODE_STATE"
  rm -rf --one-file-system "$state"
}

case ${1:-} in
  up | down) "$1" ;;
  load)
    pid=$(running_pid)
    for archive in "${@:2}"; do
      nsenter --target "$pid" --mount ctr --namespace k8s.io images import - <"$archive" >/dev/null
    done
    ;;
  exec)
    pid=$(running_pid)
    exec nsenter --target "$pid" --net env -u HTTPS_PROXY -u https_proxy -u HTTP_PROXY -u http_proxy \
      KUBECONFIG="$state/kubeconfig" PATH="$state/bin:$PATH" "${@:2}"
    ;;
  *) die "$(usage)" ;;
esac
