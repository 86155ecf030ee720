- id: podfit
  name: podfit check
  description: Says whether the changed Kubernetes manifests can ever run on the cluster.
  entry: podfit check --quiet
  language: rust
  types_or: [yaml, json]
  # The files are one release, and share their quotas.
  require_serial: true
