#!/usr/bin/env bash
# Usage: init.sh STATE CGROUP...
# The first process of the node that node.sh starts.
set -euo pipefail
[[ $$ == 1 ]] || { echo "start the node with node.sh" >&2 && exit 1; }
state=$1
cd "$state"

# Join the cgroups, then make them the root of a cgroup namespace.
if (($# > 1)); then
  # /proc is still the host's, so this is the number that the host knows us by.
  read -r pid _ </proc/self/stat
  echo "$pid" >pid
  for group in "${@:2}"; do echo 0 >"$group/cgroup.procs"; done
  exec unshare --cgroup "$0" "$state"
fi

ip=10.244.0.1 service_ip=10.96.0.1
export KUBECONFIG=$state/kubeconfig

retry() {
  local deadline=$((SECONDS + 180))
  until "$@" &>log/retry; do
    ((SECONDS < deadline)) || { echo "timed out: $*" >&2 && return 1; }
    sleep 0.3
  done
}

mount_cgroups() {
  local hierarchies controllers
  hierarchies=$(cut -d: -f2 /proc/self/cgroup)
  mount -t sysfs sysfs /sys
  if [[ -z $hierarchies ]]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    # Under v2 a cgroup that hands controllers down may hold no process itself.
    mkdir /sys/fs/cgroup/init
    echo 0 >/sys/fs/cgroup/init/cgroup.procs
    sed -E 's/([a-z_]+)/+\1/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for controllers in $hierarchies; do
    mkdir "/sys/fs/cgroup/${controllers#name=}"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
  done
}

# Keeps the fixed paths of the kubelet, containerd and CNI out of the host's view.
isolate() {
  local setting file
  mount -t proc proc /proc
  echo node >/proc/sys/kernel/hostname
  mount -n -t tmpfs tmpfs /run
  mkdir -p var/lib var/log
  mount --bind var/lib /var/lib
  mount --bind var/log /var/log
  mount_cgroups
  # The kubelet would write these machine-wide settings; it gets plain files instead.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p /run)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
  mount --make-rshared /
}

# The bridge holds the "kubernetes" Service's address too, so pods need no kube-proxy to reach the API server.
connect() {
  ip link set lo up
  # Without an address of its own a bridge borrows a pod's, and cuts off the others when that pod ends.
  ip link add cni0 address 02:00:0a:f4:00:01 type bridge
  ip address add "$ip/24" dev cni0
  ip address add "$service_ip/32" dev lo
  ip link set cni0 up
}

# certificate NAME SUBJECT [CA]
certificate() {
  local signed=()
  [[ -z ${3:-} ]] || signed=(-CA "$3.crt" -CAkey "$3.key" -addext basicConstraints=CA:FALSE
    -addext "subjectAltName=IP:127.0.0.1,IP:$ip,IP:$service_ip,DNS:kubernetes.default.svc")
  openssl ecparam -name prime256v1 -genkey -noout -out "$1.key"
  openssl req -x509 -key "$1.key" -subj "$2" -days 30 -out "$1.crt" "${signed[@]}"
}

configure() {
  local file
  certificate ca /CN=ca
  certificate admin /O=system:masters/CN=admin ca
  certificate accounts /CN=accounts
  certificate proxy-ca /CN=proxy-ca
  certificate proxy /CN=proxy proxy-ca
  for file in "$(dirname "$0")"/config/*; do
    sed "s|@STATE@|$state|g; s|@IP@|$ip|g" "$file" >"${file##*/}"
  done
}

# One image serves as the sandbox and as every test workload.
load_busybox() {
  mkdir -p image/root/bin
  cp "$(command -v busybox)" image/root/bin/
  busybox --list | grep -vx busybox | xargs -I{} ln -s busybox image/root/bin/{}
  tar -C image/root -cf image/layer.tar .
  printf '{"architecture":"%s","os":"linux","config":%s,"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')" '{"Env":["PATH=/bin"],"Cmd":["sleep","2147483647"]}' \
    "$(sha256sum <image/layer.tar | cut -c-64)" >image/config.json
  echo '[{"Config":"config.json","RepoTags":["localhost/busybox:1"],"Layers":["layer.tar"]}]' >image/manifest.json
  tar -C image -cf image.tar manifest.json config.json layer.tar
  retry ctr --namespace k8s.io images import image.tar
}

isolate
connect
configure
containerd --config containerd.toml &>log/containerd &
etcd --data-dir /run/etcd &>log/etcd &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$ip" --secure-port 443 \
  --tls-cert-file admin.crt --tls-private-key-file admin.key --client-ca-file ca.crt --authorization-mode RBAC \
  --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range "${service_ip%.*}.0/24" \
  --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
  --kubelet-client-certificate admin.crt --kubelet-client-key admin.key --kubelet-preferred-address-types InternalIP \
  --proxy-client-cert-file proxy.crt --proxy-client-key-file proxy.key --requestheader-client-ca-file proxy-ca.crt \
  --requestheader-username-headers X-Remote-User --requestheader-group-headers X-Remote-Group \
  --enable-aggregator-routing &>log/apiserver &
load_busybox
retry kubectl get --raw /readyz
kube-controller-manager --kubeconfig kubeconfig --secure-port 0 --leader-elect=false --root-ca-file ca.crt \
  --service-account-private-key-file accounts.key --flex-volume-plugin-dir "$state/volume-plugins" &>log/controller-manager &
kube-scheduler --kubeconfig kubeconfig --secure-port 0 --leader-elect=false &>log/scheduler &
kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip "$ip" &>log/kubelet &
retry kubectl wait --for=condition=Ready node/node --timeout=0
retry kubectl get serviceaccount default
if [[ -e kubelet-metrics ]]; then
  ./kubelet-metrics kubeconfig "$ip" &>log/metrics &
  retry kubectl get --raw /apis/metrics.k8s.io/v1beta1/pods
fi
touch ready

# Reaps the processes that containers leave behind.
while :; do
  wait || :
  sleep 1
done
