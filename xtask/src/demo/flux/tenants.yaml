apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSet
metadata: {name: tenants, namespace: flux-system}
spec:
  inputs:
    - {team: Checkout, chart: shop}
    - {team: Search & Ranking, chart: index}
    - {team: Billing, chart: ledger}
    - {team: Legacy, chart: portal}
  resourcesTemplate: |
    <<- $name := inputs.team | slugify >>
    apiVersion: v1
    kind: Namespace
    metadata: {name: << $name >>}
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: flux, namespace: << $name >>}
    ---
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: OCIRepository
    metadata: {name: << inputs.chart >>, namespace: << $name >>}
    spec:
      interval: 10m
      url: oci://registry.example.com/charts/<< inputs.chart >>
      ref: {semver: 1.x}
    ---
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: << inputs.chart >>, namespace: << $name >>}
    spec:
      interval: 1h
      serviceAccountName: flux
      chartRef: {kind: OCIRepository, name: << inputs.chart >>}
