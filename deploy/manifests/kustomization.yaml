# Generated from deploy/chart by deploy/generate-manifests.sh. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - admission-controller-rbac.yaml
  - admission-controller.yaml
  - crds.yaml
  - recommender-rbac.yaml
  - recommender.yaml
  - updater-rbac.yaml
  - updater.yaml
  - webhook.yaml
