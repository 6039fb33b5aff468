#!/usr/bin/env bash
# Renders deploy/manifests from the chart. With --check, fails if they differ instead.
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=deploy/lib.sh
. ./lib.sh
need helm

rendered=$(mktemp -d)
trap 'rm -rf "$rendered"' EXIT
header='# Generated from deploy/chart by deploy/generate-manifests.sh. Do not edit.'

mkdir "$rendered/manifests"
for name in crds {recommender,updater,admission-controller}{-rbac,} webhook; do
  {
    echo "$header"
    render kube-system kustomize --show-only "templates/$name.yaml" | sed '/^# Source: /d; /^$/d'
  } >"$rendered/manifests/$name.yaml"
done
cd "$rendered/manifests"
files=(*.yaml)
{
  printf '%s\n' "$header" 'apiVersion: kustomize.config.k8s.io/v1beta1' 'kind: Kustomization' 'resources:'
  printf '  - %s\n' "${files[@]}"
} >kustomization.yaml

case ${1:-} in
  --check) diff -ru "$DEPLOY/manifests" . || die "deploy/manifests is out of date: run deploy/generate-manifests.sh" ;;
  "") rm -rf "$DEPLOY/manifests" && cp -R . "$DEPLOY/manifests" ;;
  *) die "usage: generate-manifests.sh [--check]" ;;
esac
