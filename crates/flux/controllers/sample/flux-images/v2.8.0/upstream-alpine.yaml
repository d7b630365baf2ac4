images:
  - name: ghcr.io/fluxcd/source-controller
    newTag: v2.8.0-sample
    digest: sha256:64bae838f815063a7bf3575d3c0caebc0077ef3f3306c20e20ec49c2d495be35
  - name: ghcr.io/fluxcd/kustomize-controller
    newTag: v2.8.0-sample
    digest: sha256:207fda295b4f8e6c0645be7dee5359b8cde5f0483d50952869031f479f3033d5
  - name: ghcr.io/fluxcd/helm-controller
    newTag: v2.8.0-sample
    digest: sha256:e4ea7ee529aea6e0067cd2ad0748045420bfe40749f71be9da43809a1a2bb2ef
  - name: ghcr.io/fluxcd/notification-controller
    newTag: v2.8.0-sample
    digest: sha256:773bad5b94d0dffe7548260ca5a1453943dd193e4d1c4abf113863b30f6eaed9
