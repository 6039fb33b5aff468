#!/usr/bin/env bash
# Usage: install-chromium.sh
# Installs Debian's Chromium and its driver, unless a chromedriver is on PATH. A browser needs the system's
# libraries, so unlike the other tools it is installed system-wide, through sudo.
set -euo pipefail
# shellcheck source=deploy/lib.sh
. "$(dirname "$0")/../deploy/lib.sh"

[[ $# -eq 0 ]] || { usage && exit; }
! command -v chromedriver >/dev/null || exit 0
grep -qsx ID=debian /etc/os-release || die "install Chromium or Chrome, and put its chromedriver on PATH"
apt=(apt-get -qq)
[[ $EUID -eq 0 ]] || apt=(sudo "${apt[@]}")
say "Installing chromium and chromium-driver"
"${apt[@]}" update
"${apt[@]}" install --yes --no-install-recommends chromium chromium-driver fonts-dejavu-core
