images:
  - name: ghcr.io/fluxcd/source-controller
    newTag: v2.6.0-sample
    digest: sha256:ce40482c952c3f4e715a6f14d18cab4f8ce629dfc7a4cc8ff36e0eab46cd525e
  - name: ghcr.io/fluxcd/kustomize-controller
    newTag: v2.6.0-sample
    digest: sha256:d106c06b24bb3f3707043c1d729c7dd170b2eb7ad3809cbdebab89017d2666f7
  - name: ghcr.io/fluxcd/helm-controller
    newTag: v2.6.0-sample
    digest: sha256:997ddc19c93748d8701e2698cbb6fcb8e0e79a037aeafb1de5fa4124e1f416ec
  - name: ghcr.io/fluxcd/notification-controller
    newTag: v2.6.0-sample
    digest: sha256:1d4085fc9b4a8c9b3f8dc091eafc408bbcebdf5886f86996702f0c85c5b15fa2
