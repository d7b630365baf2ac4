//! What the OpenVPN client needs, unless Konnectivity is on. An add-on brings the client itself.

use crate::components::{Component, Input, Inputs, Options, build::*};

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let on = !options.konnectivity_enabled;
    let certificate = Certificate::client(&inputs.openvpn_ca, "user-cluster-client");
    let objects = [
        certificate_secret(SYSTEM, "openvpn-client-certificates", certificate),
        config_map(SYSTEM, "openvpn-client-config")
            .app("openvpn")
            .with_text("config", config(options)),
    ];
    let component = Component::new("openvpn").switch(on, objects);
    if on {
        return component;
    }
    let account = "vpn-client";
    component
        .remove([Workload::deployment(SYSTEM, "openvpn-client", 0).build()])
        .remove([service_account(SYSTEM, account)])
        .remove(grant(SYSTEM, account, Subject::Account(SYSTEM, account), []))
}

fn config(options: &Options) -> Input<String> {
    let port = options.openvpn_port()?;
    let host = match options.tunneling_agent_ip {
        Some(ip) => ip.to_string(),
        None => options.cluster_host()?,
    };
    Ok(format!(
        "\
client
proto tcp
dev kube
dev-type tun
auth-nocache
remote {host} {port}
nobind
ca /etc/openvpn/certs/ca.crt
cert /etc/openvpn/certs/client.crt
key /etc/openvpn/certs/client.key
remote-cert-tls server
script-security 2
cipher AES-256-GCM
auth SHA1
keysize 256
status /run/openvpn-status
up '/bin/sh -c \"/sbin/iptables -t nat -I POSTROUTING -s 10.20.0.0/24 -j MASQUERADE\"'
log /dev/stdout
"
    ))
}
