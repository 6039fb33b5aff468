#!/usr/bin/env bash
# Usage: vpa-up.sh [option...] [recommender] [updater] [admission-controller]
# Builds the images, then installs or upgrades the components named, or all three. Safe to repeat.
#
#   --context NAME    the kubectl context to change; default: the current one
#   --print           print the manifests; build and change nothing
#   --no-build        the cluster can already get the images
#   --values FILE     more values for the chart, as in deploy/chart/values.yaml
#
#   REGISTRY          where to push the images; without it they are loaded into a kind cluster
#   TAG               default: the version, followed (when building) by a checksum of the source
#   NAMESPACE         default: kube-system
#   FEATURE_GATES     given to each component, as in InPlace=true,CPUStartupBoost=true
#   RECOMMENDER_NAME  install only a recommender of this name, beside whatever else runs
#   RECOMMENDER_IMAGE, UPDATER_IMAGE, ADMISSION_CONTROLLER_IMAGE
#                     run this image, with upstream's flags and permissions, in place of ours
#   TIMEOUT           how long to wait for each component; default: 5m
set -euo pipefail
# shellcheck source=deploy/lib-cluster.sh
. "$(dirname "$0")/lib-cluster.sh"

print=false build=true values=()
while (($#)); do
  case $1 in
    --context) context=${2:?--context needs a name} && shift ;;
    --values) values+=(--values "${2:?--values needs a file}") && shift ;;
    --print) print=true ;;
    --no-build) build=false ;;
    -h | --help) usage && exit ;;
    *) check_component "$1" && components+=("$1") ;;
  esac
  shift
done

other_image() {
  case $1 in
    recommender) echo "${RECOMMENDER_IMAGE:-}" ;;
    updater) echo "${UPDATER_IMAGE:-}" ;;
    admission-controller) echo "${ADMISSION_CONTROLLER_IMAGE:-}" ;;
  esac
}

# A node keeps the image it has for a tag, so changed source needs a new tag.
source_checksum() {
  (cd "$DEPLOY/.." && find . \( -name target -o -name e2e -o -name '.?*' \) -prune -o \
    \( -name '*.rs' -o -name 'Cargo.*' -o -name Dockerfile \) -print | sort | xargs cat | cksum | cut -d' ' -f1)
}

# Runs a command that reads the cluster, if there is one.
look() { [[ -z $context ]] || "$@"; }

# Helm or a cloud vendor would put its own Deployment back.
refuse_managed() {
  local manager
  manager=$(kube --namespace "$NAMESPACE" get "deployment/$1" --ignore-not-found --output \
    'jsonpath={.metadata.labels.app\.kubernetes\.io/managed-by}{.metadata.labels.addonmanager\.kubernetes\.io/mode}{.metadata.labels.kubernetes\.azure\.com/managedby}')
  contains "${manager:-vpa-up.sh}" vpa-up.sh kustomize ||
    die "$1 is managed by someone else ($manager): change it there, or set RECOMMENDER_NAME to run beside it. Nothing was changed."
}

# Sets peers, the value that this run ends with, and first_peers, which is safe while it is under way.
choose_peers() {
  local component all ours
  all=$(look names deployments --namespace "$NAMESPACE")
  ours=$(look names deployments --namespace "$NAMESPACE" --selector "$OUR_IMAGES")
  peers=vpa-rs first_peers=vpa-rs
  for component in "${ALL_COMPONENTS[@]}"; do
    if contains "$component" "${components[@]}" && [[ $RECOMMENDER_NAME == default ]]; then
      [[ -z $(other_image "$component") ]] || peers=any
    else
      contains "vpa-$component" "$ours" || peers=any
    fi
    if contains "vpa-$component" "$all" && ! contains "vpa-$component" "$ours"; then first_peers=any; fi
  done
  [[ $peers == vpa-rs ]] || first_peers=any
}

# Adds to the chart's options what "helm template" cannot see: the version, and whose the CRDs are.
describe_cluster() {
  local plural name all ours version
  version=$(kube get --raw /version | sed -n 's/.*"gitVersion": *"\([^"]*\)".*/\1/p')
  values+=(--kube-version "$version")
  if [[ $version =~ ^v1\.2[1-4]\. ]]; then values+=(--api-versions policy/v1beta1/PodSecurityPolicy); fi
  all=$(names customresourcedefinitions)
  ours=$(names customresourcedefinitions --selector "$OURS")
  for plural in verticalpodautoscalers verticalpodautoscalercheckpoints; do
    name=$plural.autoscaling.k8s.io
    if contains "$name" "$all" && ! contains "$name" "$ours"; then
      say "Leaving $name as it is: someone else installed it"
      values+=(--set "crds.$plural=false")
    fi
  done
}

# Another admission controller needs certificate files. Leaves their CA in caCert.pem, and prints their
# Secret unless it exists.
certificate_files() {
  local secret=vpa-tls-certs host=vpa-webhook.$NAMESPACE.svc existing
  existing=$(look names secrets --namespace "$NAMESPACE" --field-selector "metadata.name=$secret")
  if [[ -n $existing ]]; then
    kube --namespace "$NAMESPACE" get secret "$secret" --output 'jsonpath={.data.caCert\.pem}' | base64 --decode >"$work/caCert.pem"
    [[ -s $work/caCert.pem ]] || die "the Secret $secret has no caCert.pem; delete it to have a new one made"
    return
  fi
  need openssl
  printf '%s\n' '[req]' 'distinguished_name = req' \
    '[ca]' 'basicConstraints = critical, CA:TRUE' 'keyUsage = critical, keyCertSign' \
    '[server]' 'extendedKeyUsage = serverAuth' "subjectAltName = DNS:$host" >"$work/openssl.cnf"
  (
    cd "$work" &&
      openssl req -config openssl.cnf -newkey rsa:2048 -nodes -keyout caKey.pem -subj /CN=vpa-webhook-ca \
        -x509 -extensions ca -days 3650 -out caCert.pem &&
      openssl req -config openssl.cnf -newkey rsa:2048 -nodes -keyout serverKey.pem -subj /CN=vpa-webhook -out server.csr &&
      openssl x509 -req -in server.csr -CA caCert.pem -CAkey caKey.pem -set_serial 1 -sha256 -days 3650 \
        -extfile openssl.cnf -extensions server -out serverCert.pem
  ) 2>"$work/openssl.log" || die "openssl failed: $(cat "$work/openssl.log")"
  echo ---
  kubectl create secret generic "$secret" --namespace "$NAMESPACE" --dry-run=client --output yaml \
    "--from-file=$work/"{caCert,serverCert,serverKey}.pem |
    kubectl label --local --filename - --output yaml app=vpa-admission-controller \
      app.kubernetes.io/part-of=vpa-rs app.kubernetes.io/managed-by=vpa-up.sh
}

# workloads PEERS: prints the chart for the chosen components.
workloads() {
  local component key image options=(--set "peers=$1" --set-string "recommender.name=$RECOMMENDER_NAME")
  [[ -z ${FEATURE_GATES:-} ]] || options+=(--set-literal "featureGates=$FEATURE_GATES")
  for component in "${ALL_COMPONENTS[@]}"; do
    key=${component/-c/C}
    image=$(other_image "$component")
    if ! contains "$component" "${components[@]}"; then
      options+=(--set "$key.enabled=false")
    elif [[ -z $image ]]; then
      options+=(--set-literal "$key.image.repository=${REGISTRY:-$LOCAL_REGISTRY}/vpa-$component:$TAG" --set "$key.implementation=vpa-rs")
    else
      # Our memory limit would be too low for it.
      options+=(--set-literal "$key.image.repository=$image" --set "$key.implementation=upstream,$key.resources.limits=null")
    fi
  done
  if [[ -e $work/caCert.pem ]]; then
    key=admissionController.tls
    options+=(--set-file "$key.caCert=$work/caCert.pem" --set "$key.secretName=vpa-tls-certs"
      --set "$key.secretKeys.cert=serverCert.pem,$key.secretKeys.key=serverKey.pem")
  fi
  render "$NAMESPACE" vpa-up.sh ${values[@]+"${values[@]}"} "${options[@]}"
}

# Prints what the workloads need first.
prerequisites() {
  local existing
  existing=$(look names namespaces --field-selector "metadata.name=$NAMESPACE")
  if [[ -z $existing && $NAMESPACE != kube-system ]]; then
    echo ---
    kubectl create namespace "$NAMESPACE" --dry-run=client --output yaml
  fi
  if contains admission-controller "${components[@]}" && [[ -n ${ADMISSION_CONTROLLER_IMAGE:-} ]]; then certificate_files; fi
}

deliver_images() {
  local component ours=()
  for component in "${components[@]}"; do
    [[ -n $(other_image "$component") ]] || ours+=("$component")
  done
  ((${#ours[@]})) || return 0
  if [[ -n ${REGISTRY:-} ]]; then
    TAG=$TAG "$DEPLOY/images.sh" --push "${ours[@]}"
  elif [[ $context == kind-* ]]; then
    need kind
    TAG=$TAG "$DEPLOY/images.sh" --save "$work" "${ours[@]}"
    for component in "${ours[@]}"; do kind load image-archive "$work/$component.tar" --name "${context#kind-}"; done
  else
    die "$context is no kind cluster: set REGISTRY to one that it can pull from, or pass --no-build. Nothing was changed."
  fi
}

settle_choices
need helm
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if [[ -z ${TAG:-} ]]; then
  TAG=$(version)
  if $build; then TAG+=-$(source_checksum); fi
fi

if ! $print; then
  announce Installing
elif [[ -n $context ]]; then
  announce "Printing what would install"
else
  say "kubectl has no current context: printing for an empty cluster"
fi
deployments=()
for component in "${components[@]}"; do deployments+=("$(object_name "$component")"); done
for name in "${deployments[@]}"; do
  look refuse_other_namespace "$name"
  look refuse_managed "$name"
done
look describe_cluster
choose_peers
if $print; then first_peers=$peers; fi
prerequisites >"$work/manifests.yaml"
workloads "$first_peers" >>"$work/manifests.yaml"
if $print; then
  cat "$work/manifests.yaml"
  exit
fi

if $build; then deliver_images; fi
if [[ $first_peers == any ]]; then set_peers any "${deployments[@]}"; fi
kube apply --filename "$work/manifests.yaml"
for name in "${deployments[@]}"; do wait_until_ready "$name"; done
# An upstream admission controller that started during the rollout has put its own configuration in place of ours.
if contains admission-controller "${components[@]}"; then kube apply --filename "$work/manifests.yaml" >/dev/null; fi
set_peers "$peers"
say "Done, with --peers=$peers."
