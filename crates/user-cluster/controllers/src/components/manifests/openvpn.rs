//! What the OpenVPN client needs, unless Konnectivity is on. An add-on brings the client itself.

use crate::components::{Authority, Certificate, Component, Input, Settings, build::*};

pub(super) fn component(settings: &Settings) -> Component {
    let on = !settings.has_konnectivity();
    let objects = [
        Certificate::client("user-cluster-client", Authority::OpenVpn)
            .in_secret(SYSTEM, "openvpn-client-certificates"),
        config_map(SYSTEM, "openvpn-client-config")
            .app("openvpn")
            .with_text("config", config(settings)),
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

fn config(settings: &Settings) -> Input<String> {
    let port = settings.openvpn_port()?;
    let host = match settings.tunneling_agent_ip {
        Some(ip) => ip.to_string(),
        None => settings.cluster_host()?,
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
