//! Where ours departs from what the Go program wrote, and why.

/// The start of a line, and the reason for it.
pub(super) type Departure = (&'static str, &'static str);

pub(super) const ESCAPING: &str = "apps.kubermatic.k8c.io/values-escaping";
pub(super) const STAMP: &str = "apps.kubermatic.k8c.io/content";
/// The installations whose values Go's HTML templates change or refuse.
pub(super) const MARKUP: [&str; 3] = ["data", "markup", "open-tag"];

/// Go's object is itself a fault.
pub(super) const FAULTS: &[Departure] = &[
    (
        "ClusterRole /gatekeeper-manager-role /rules/1*/resources",
        "two subresources are cut in half",
    ),
    ("ClusterRole /system:mla:mla-monitoring-agent /rules ", "`nodes/metrics` is misspelled"),
    (
        "Secret mla-system/mla-logging-agent /data/config.alloy",
        "each container reads all its Pod's logs",
    ),
    (
        "PodDisruptionBudget kube-system/coredns /spec/selector",
        "with one replica it blocks each drain",
    ),
    (
        "PodDisruptionBudget kube-system/gatekeeper-controller-manager is missing",
        "it selects nothing",
    ),
];

/// The same meaning in other text. The test compares the first two by their meaning.
pub(super) const SPELLINGS: &[Departure] = &[
    ("ConfigMap kube-system/* /data/Corefile", "white space"),
    ("ConfigMap mla-system/mla-monitoring-agent /data/agent.yaml", "layout and defaults"),
    ("RequiredLabels /cost /spec/match/*Selector from {} to null", "an empty selector is none"),
];

/// What ours notes on the objects that it adopts.
pub(super) const ADOPTION: &[Departure] = &[
    (
        "Constraint * /metadata/annotations from null to {\"kubermatic.k8c.io/synced",
        "its copy's kind",
    ),
    ("Secret shop/sh.helm.release.* /metadata/labels/apps.kubermatic.k8c.io/content", "its digest"),
    ("ApplicationInstallation default/data /metadata/annotations", "its values stay escaped"),
    ("ApplicationInstallation default/markup /metadata/annotations", "its values stay escaped"),
];

/// What differs from run to run.
pub(super) const GENERATED: &[Departure] = &[
    ("Secret * /data/*.crt from", "certificates"),
    ("Secret * /data/*.key from", "keys"),
    ("Secret * /data/*.pem from", "both"),
    ("Secret shop/sh.helm.release.* /data/release", "times"),
    ("Secret shop/sh.helm.release.* /metadata/labels/modifiedAt", "a time"),
    ("ClusterRoleBinding /*:edit is missing", "a random name"),
    ("ClusterRoleBinding /*:view is missing", "a random name"),
    ("ClusterRoleBinding /*:cluster-admin is missing", "a random name"),
    ("ApplicationInstallation default/open-tag /metadata/annotations", "the test's own"),
    (
        "ApplicationInstallation * /spec/reconciliationInterval from \"0s\" to null",
        "both mean never",
    ),
];

/// When the recorded certificates have 30 days left, in seconds from 1970.
pub(super) const RENEWAL: u64 = 1_827_532_800;
/// What a take-over does from then on.
pub(super) const RENEWED: &[Departure] =
    &[("secrets *-cert", "a renewal"), ("Secret *-cert* /data/", "a renewal")];

/// What ours creates from the inputs, and Go did not.
pub(super) const ADDITIONS: &[Departure] = &[
    ("events ", "Events"),
    ("poddisruptionbudgets kube-system/coredns ", "Go forgets it while OPA is on"),
    ("clusterrolebindings /*:edit ", "a random name"),
    ("clusterrolebindings /*:view ", "a random name"),
    ("clusterrolebindings /*:cluster-admin ", "a random name"),
];

/// Every write of a take-over.
pub(super) const WRITES: &[Departure] = &[
    ("events ", "Events"),
    ("clusters /demo status", "`resourceUsage`, which the open edition leaves out"),
    ("customresourcedefinitions /applicationinstallations.", "our descriptions"),
    ("clusterroles /gatekeeper-manager-role ", "a fault"),
    ("clusterroles /system:mla:mla-monitoring-agent ", "a fault"),
    ("secrets mla-system/mla-logging-agent ", "a fault"),
    ("poddisruptionbudgets kube-system/coredns ", "a fault, or forgotten"),
    ("configmaps kube-system/coredns ", "a spelling"),
    ("configmaps kube-system/node-local-dns ", "a spelling"),
    ("configmaps mla-system/mla-monitoring-agent ", "a spelling"),
    ("constraints cluster-demo/cost ", "its copy's kind"),
    ("requiredlabels /cost ", "a spelling"),
    ("secrets shop/sh.helm.release.", "its digest, as a label"),
    ("applicationinstallations default/data ", "its values stay escaped"),
    ("applicationinstallations default/markup ", "its values stay escaped"),
    ("configmaps shop/default-open-tag ", "Go refused its values, which are text"),
    ("applicationinstallations default/open-tag status", "the same"),
    ("applicationinstallations default/both status", "our wording of its error"),
    ("applicationinstallations default/foreign-template status", "the same"),
    ("applicationinstallations default/unknown-field status", "the same"),
    ("applicationinstallations default/unquoted status", "the same"),
    ("applicationinstallations default/verified status", "the same"),
];
