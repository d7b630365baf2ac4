//! Webhooks, probes and diagnostics, which every replica serves.

use kube_manager::{
    Cluster, Diagnostics, Manager, Tls, Webhooks,
    flags::{Address, LogLevel},
};
use kube_manager_vsphere_controllers::{Provider, webhooks};

use crate::settings::Settings;

pub(crate) fn mount(
    manager: Manager,
    settings: &Settings,
    home: &Cluster,
    provider: &Provider,
    level: Option<LogLevel>,
) -> Manager {
    let tls = || {
        Tls::new().min_version(&settings.tls_min_version).cipher_suites(&settings.tls_cipher_suites)
    };
    let address = Address::new(settings.webhook_bind_host, settings.webhook_port);
    let certificate = tls()
        .directory(&settings.webhook_cert_dir)
        .files(&settings.webhook_cert_name, &settings.webhook_key_name);
    let server = Webhooks::new(address).tls(certificate);

    let mut diagnostics = Diagnostics::new(&settings.diagnostics_address);
    if !settings.insecure_diagnostics {
        diagnostics = diagnostics.tls(tls()).secure(home).controllers();
        diagnostics = level.into_iter().fold(diagnostics, Diagnostics::log_level);
        #[cfg(feature = "pprof")]
        (diagnostics = diagnostics.profiles());
    }
    #[cfg(feature = "pprof")]
    let manager = manager.diagnostics(Diagnostics::new(&settings.profiler_address).profiles());
    manager
        .health(&settings.health_addr)
        .liveness_check("webhook", server.started_check())
        .webhooks(webhooks::add(server, provider))
        .diagnostics(diagnostics)
}
