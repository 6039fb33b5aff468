#!/usr/bin/env bash
# Usage: install-tools.sh SET...
# Installs pinned tools into .tools/SET/bin, unless they are there already.
#
#   1.21 1.24 1.25 1.33 1.34   that release's servers, kubelet and kubectl, with etcd
#   helm  shellcheck  actionlint  node  prometheus
#   libfaketime                on Debian or Ubuntu only
#
# Uses conda-forge if micromamba or conda is on PATH, else the official releases, whose checksums it verifies.
# conda-forge has no promtool, so Prometheus is unpacked from the system's own packages on Debian.
set -euo pipefail
# shellcheck source=deploy/lib.sh
. "$(dirname "$0")/../deploy/lib.sh"
TOOLS=$(dirname "$DEPLOY")/.tools

pinned() {
  case $1 in
    1.21) echo 1.21.2 ;;
    1.24) echo 1.24.3 ;;
    1.25) echo 1.25.3 ;;
    1.33) echo 1.33.4 ;;
    1.34) echo 1.34.3 ;;
    actionlint) echo 1.7.12 ;;
    helm) echo 4.2.0 ;;
    libfaketime) echo system ;;
    node) echo 22.22.3 ;;
    prometheus) echo 2.42.0 ;;
    shellcheck) echo 0.11.0 ;;
    *) die "no set is called '$1'; see --help" ;;
  esac
}

# from_conda PROGRAM SET VERSION PREFIX
from_conda() {
  local packages
  case $2 in
    1.*) packages=("kubernetes-server=$3" "kubernetes-client=$3" etcd=3.4.16) ;;
    helm) packages=("kubernetes-helm=$3") ;;
    node) packages=("nodejs=$3") ;;
    *) packages=("$2=$3") ;;
  esac
  "$1" create --yes --quiet --prefix "$4" --override-channels --channel conda-forge "${packages[@]}" >&2
}

# from_apt PATTERN PROGRAM...: into bin/ in the current folder. Needs no root, and installs and starts nothing.
from_apt() {
  local apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o APT::Sandbox::User=root) package
  need apt-get
  mkdir -p lists/partial cache
  "${apt[@]}" update
  "${apt[@]}" download "$1"
  for package in *.deb; do dpkg --extract "$package" unpacked; done
  keep "${@:2}"
}

# keep PROGRAM...: moves each from somewhere under unpacked/ to bin/.
keep() {
  local program
  for program; do
    mv "$(find unpacked -type f -name "$program" -not -path '*/share/*' -not -path '*/etc/*')" bin/
  done
}

fetch() { curl --fail --silent --show-error --location --retry 3 "$@"; }

# download URL CHECKSUM: into the current folder. CHECKSUM is a SHA-256, or the URL of one or of a list of them.
download() {
  local file=${1##*/} sum=$2
  if [[ $sum == https://* ]]; then
    sum=$(fetch "$2" | awk -v file="$file" 'NF == 1 || $2 == file { print $1 }')
  fi
  fetch --output "$file" "$1"
  [[ $(sha256sum <"$file") == "$sum  -" ]] || die "$1 does not match its checksum"
}

# unpack URL CHECKSUM PROGRAM...: leaves the programs of an archive in bin/.
unpack() {
  download "$1" "$2"
  mkdir unpacked
  tar -xf "${1##*/}" -C unpacked
  keep "${@:3}"
}

# from_releases SET VERSION: into bin/ in the current folder.
from_releases() {
  local version=$2 github=https://github.com machine arch url program sum
  machine=$(uname -m)
  case $machine in
    x86_64) arch=amd64 sum=8c3be12b05d5c177a04c29e3c78ce89ac86f1595681cab149b65b97c4e227198 ;;
    aarch64) arch=arm64 sum=12b331c1d2db6b9eb13cfca64306b1b157a86eb69db83023e261eaa7e7c14588 ;;
    *) die "there are no releases for $machine" ;;
  esac
  case $1 in
    1.*)
      for program in kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl; do
        url=https://dl.k8s.io/release/v$version/bin/linux/$arch/$program
        download "$url" "$url.sha256"
        install -m 755 "$program" bin/
      done
      url=$github/etcd-io/etcd/releases/download/v3.5.24
      unpack "$url/etcd-v3.5.24-linux-$arch.tar.gz" "$url/SHA256SUMS" etcd
      ;;
    actionlint)
      url=$github/rhysd/actionlint/releases/download/v$version/actionlint_$version
      unpack "${url}_linux_$arch.tar.gz" "${url}_checksums.txt" actionlint
      ;;
    helm)
      url=https://get.helm.sh/helm-v$version-linux-$arch.tar.gz
      unpack "$url" "$url.sha256sum" helm
      ;;
    node) # npm is a script that needs the archive's other folders
      url=https://nodejs.org/dist/v$version
      program=node-v$version-linux-${arch/amd64/x64}.tar.gz
      download "$url/$program" "$url/SHASUMS256.txt"
      mkdir -p "$TOOLS/node"
      tar -xf "$program" -C "$TOOLS/node" --strip-components=1
      ;;
    prometheus)
      url=$github/prometheus/prometheus/releases/download/v$version
      unpack "$url/prometheus-$version.linux-$arch.tar.gz" "$url/sha256sums.txt" prometheus promtool
      ;;
    shellcheck) # publishes no checksums, so they are pinned above
      url=$github/koalaman/shellcheck/releases/download/v$version
      unpack "$url/shellcheck-v$version.linux.$machine.tar.xz" "$sum" shellcheck
      ;;
  esac
}

[[ $# -gt 0 && $1 != -h && $1 != --help ]] || { usage && exit; }
[[ $(uname -s) == Linux ]] || die "the Kubernetes servers are released for Linux only; name a folder of them in K8S_BIN"
conda=$(command -v micromamba || command -v conda || true)
downloads=$(mktemp -d)
trap 'rm -rf "$downloads"' EXIT

for set; do
  version=$(pinned "$set")
  # Written last, so that an interrupted install is done again.
  stamp=$TOOLS/$set/installed-$version
  [[ ! -e $stamp ]] || continue
  say "Installing $set into .tools/$set"
  rm -rf "${TOOLS:?}/$set"
  mkdir -p "$downloads/$set/bin"
  cd "$downloads/$set"
  if [[ $set == libfaketime ]]; then
    from_apt libfaketime libfaketimeMT.so.1
  elif [[ $set == prometheus ]] && grep -qsx ID=debian /etc/os-release; then
    from_apt '~n^prometheus$ | ~n^promtool$' prometheus promtool # one package up to Debian 12, then two
  elif [[ -n $conda && $set != prometheus ]]; then
    from_conda "$conda" "$set" "$version" "$TOOLS/$set"
  else
    from_releases "$set" "$version"
  fi
  [[ -d $TOOLS/$set ]] || { mkdir -p "$TOOLS/$set" && mv bin "$TOOLS/$set/"; }
  touch "$stamp"
done
