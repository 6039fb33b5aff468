# shellcheck shell=bash
# What vpa-up.sh and vpa-down.sh share: which objects are ours, and keeping --peers true. Sourced, not run.

# shellcheck source=deploy/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

NAMESPACE=${NAMESPACE:-kube-system}
RECOMMENDER_NAME=${RECOMMENDER_NAME:-default}
TIMEOUT=${TIMEOUT:-5m}
# A Helm release is Helm's to change.
OURS='app.kubernetes.io/part-of=vpa-rs,app.kubernetes.io/managed-by!=Helm'
OUR_IMAGES=$OURS,vpa-rs/implementation=vpa-rs
context='' components=()

# Pinned, so that switching context in another terminal cannot redirect a run.
kube() { kubectl --context "$context" "$@"; }

# Fills in and checks the choices that both scripts take.
settle_choices() {
  local label='^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
  [[ $NAMESPACE =~ $label ]] || die "NAMESPACE '$NAMESPACE' must be lower-case letters, digits and hyphens"
  [[ $RECOMMENDER_NAME =~ $label ]] || die "RECOMMENDER_NAME '$RECOMMENDER_NAME' must be lower-case letters, digits and hyphens"
  [[ $TIMEOUT =~ ^([0-9]+[smh])+$ ]] || die "TIMEOUT '$TIMEOUT' must be a duration such as 90s or 5m"
  if [[ $RECOMMENDER_NAME != default ]]; then
    [[ ${components[*]:-recommender} == recommender ]] || die "RECOMMENDER_NAME goes with the recommender alone"
    components=(recommender)
  fi
  ((${#components[@]})) || components=("${ALL_COMPONENTS[@]}")
  need kubectl
  context=${context:-$(kubectl config current-context 2>/dev/null || :)}
}

# announce ACTION
announce() {
  [[ -n $context ]] || die "kubectl has no current context; pass --context"
  local server
  server=$(kube config view --minify --output 'jsonpath={.clusters[0].cluster.server}')
  say "$1 ${components[*]} in namespace $NAMESPACE of context $context ($server)"
}

object_name() {
  if [[ $1 == recommender && $RECOMMENDER_NAME != default ]]; then
    echo "vpa-recommender-$RECOMMENDER_NAME"
  else
    echo "vpa-$1"
  fi
}

# names KIND [kubectl option...]: the names of the matching objects, on one line.
names() { kube get "$@" --output 'jsonpath={.items[*].metadata.name}'; }

# Roles are cluster-wide, so a second Deployment of this name would share them, and fight over the pods.
# refuse_other_namespace NAME [SELECTOR]
refuse_other_namespace() {
  local found
  found=$(kube get deployments --all-namespaces --selector "${2:-}" --output 'jsonpath={.items[*].metadata.namespace}' \
    --field-selector "metadata.name=$1,metadata.namespace!=$NAMESPACE")
  [[ -z $found ]] || die "$1 runs in namespace $found, not $NAMESPACE; set NAMESPACE to match. Nothing was changed."
}

wait_until_ready() {
  kube --namespace "$NAMESPACE" rollout status "deployment/$1" --timeout "$TIMEOUT" >/dev/null && say "$1 is ready" && return
  kube --namespace "$NAMESPACE" get pods --selector "app=$1" >&2 || :
  kube --namespace "$NAMESPACE" logs --selector "app=$1" --tail 10 --prefix >&2 || :
  die "$1 was not ready within $TIMEOUT; see: kubectl --context $context -n $NAMESPACE describe pods -l app=$1"
}

# set_peers VALUE [NAME...]: gives our running Deployments, but for those named, that --peers.
set_peers() {
  local running name first path=/spec/template/spec/containers/0/args/0
  running=$(names deployments --namespace "$NAMESPACE" --selector "$OUR_IMAGES")
  for name in $running; do
    contains "$name" "${@:2}" && continue
    first=$(kube --namespace "$NAMESPACE" get "deployment/$name" --output 'jsonpath={.spec.template.spec.containers[0].args[0]}')
    [[ $first != "--peers=$1" ]] || continue
    [[ $first == --peers=* ]] || die "the first argument of $name is not --peers; run vpa-up.sh for it again"
    say "Switching $name to --peers=$1"
    kube --namespace "$NAMESPACE" patch "deployment/$name" --type json \
      --patch "[{\"op\":\"replace\",\"path\":\"$path\",\"value\":\"--peers=$1\"}]" >/dev/null
    wait_until_ready "$name"
  done
}
