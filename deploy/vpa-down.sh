#!/usr/bin/env bash
# Usage: vpa-down.sh [option...] [recommender] [updater] [admission-controller]
# Removes what vpa-up.sh or deploy/manifests installed for the components named, or all three.
# VPAs and checkpoints stay.
#
#   --context NAME    the kubectl context to change; default: the current one
#   --purge           also delete the CRDs that vpa-up.sh installed, and so every VPA and checkpoint
#
#   NAMESPACE         default: kube-system
#   RECOMMENDER_NAME  remove only the recommender of this name
#   TIMEOUT           how long to wait for each component; default: 5m
set -euo pipefail
# shellcheck source=deploy/lib-cluster.sh
. "$(dirname "$0")/lib-cluster.sh"

purge=false
while (($#)); do
  case $1 in
    --context) context=${2:?--context needs a name} && shift ;;
    --purge) purge=true ;;
    -h | --help) usage && exit ;;
    *) check_component "$1" && components+=("$1") ;;
  esac
  shift
done

# remove KINDS [kubectl option...]
remove() {
  kube delete "$@" --selector "$chosen" --timeout "$TIMEOUT" | sed '/^No resources found/d'
}

# Purging under a component that stays would take its VPAs and history away.
refuse_purge_in_use() {
  local name running
  running=$(names deployments --all-namespaces --selector "app.kubernetes.io/part-of=vpa-rs")
  for name in $running; do
    contains "$name" "$leaving" || die "$name would be left without its CRDs; remove it before --purge. Nothing was changed."
  done
}

settle_choices
announce Removing
deployments=()
for component in "${components[@]}"; do deployments+=("$(object_name "$component")"); done
for name in "${deployments[@]}"; do refuse_other_namespace "$name" "$OURS"; done
chosen="$OURS,app in ($(IFS=, && echo "${deployments[*]}"))"
leaving=$(names deployments --namespace "$NAMESPACE" --selector "$chosen")
[[ -n $leaving ]] || say "None of ${deployments[*]} was installed by vpa-up.sh"
if $purge; then refuse_purge_in_use; fi

kinds=poddisruptionbudgets,services,secrets,leases,rolebindings,roles,serviceaccounts
served=$(names customresourcedefinitions)
for kind in {servicemonitors,prometheusrules}.monitoring.coreos.com {certificates,issuers}.cert-manager.io; do
  if contains "$kind" "$served"; then kinds+=,$kind; fi
done

# First, so that no pod's creation waits on a webhook that is gone.
remove mutatingwebhookconfigurations
# The pods end while they still have their permissions: the recommender saves its history on the way out.
remove deployments --namespace "$NAMESPACE" --cascade=foreground
remove "$kinds" --all-namespaces
remove clusterrolebindings,clusterroles
if [[ -n $leaving && $RECOMMENDER_NAME == default ]]; then set_peers any; fi

if $purge; then
  chosen=$OURS
  remove customresourcedefinitions
  for kind in $(names customresourcedefinitions); do
    [[ $kind != verticalpodautoscaler*.autoscaling.k8s.io ]] || say "Leaving $kind and its objects: vpa-up.sh did not install it"
  done
else
  say "Done. VPAs and checkpoints are kept."
fi
