//! A VM's name, from `naming.template`.

use anyhow::{Context, Result, ensure};
use kube_manager::names::is_dns_subdomain;
use kube_manager_template::{Data, Dialect, Engine};
use kube_manager_vsphere_api::common::Naming;
use serde_json::{Map, json};

const DIALECT: Dialect = Dialect::go().functions(&["trimSuffix", "trunc"]);
const LONGEST_NAME: usize = 63;
// Small enough to spend on the runtime's own threads, in a webhook too.
const LONGEST_TEMPLATE: usize = 4096;
const STEPS: usize = 10_000;
const MEBIBYTES: usize = 1;

pub(crate) fn vm_name(naming: &Naming, machine: &str) -> Result<String> {
    match &*naming.template {
        "" => Ok(machine.to_owned()),
        template => render(template, machine).context("spec.naming.template"),
    }
}

fn render(template: &str, machine: &str) -> Result<String> {
    ensure!(template.len() <= LONGEST_TEMPLATE, "it is longer than {LONGEST_TEMPLATE} bytes");
    let data = Data::new(&Map::from_iter([("machine".into(), json!({"name": machine}))]))?;
    let output = Engine::within(STEPS, MEBIBYTES).render(&DIALECT.parse(template)?, &data)?;
    // A block scalar ends in a line break.
    let name = output.trim();
    let name = &name[..name.floor_char_boundary(LONGEST_NAME)];
    ensure!(is_dns_subdomain(name), "it gives {name:?}, which is no DNS-1123 subdomain");
    Ok(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_gives_a_name() {
        let choice = r#"{{ if le (len .machine.name) 9 }}short{{ else }}{{ trimSuffix "-" (trunc 5 .machine.name) }}-{{ trunc -5 .machine.name }}{{ end }}"#;
        for (template, name) in [
            ("{{ .machine.name }}\r\n", "pool-md-0-abcde"),
            (choice, "pool-abcde"),
            (r#"{{ .machine.name | trunc 4 | printf "%s-%s" "vm" }}"#, "vm-pool"),
            (r#"{{ printf "%s-%02d" (slice .machine.name 0 4) 7 }}"#, "pool-07"),
            ("{{ range 70 }}a{{ end }}", &"a".repeat(63)),
        ] {
            assert_eq!(render(template, "pool-md-0-abcde").unwrap(), name, "{template}");
        }
    }

    #[test]
    fn a_bad_template_is_refused_with_its_cause() {
        let deep = format!("{{{{ {}1{} }}}}", "(".repeat(2000), ")".repeat(2000));
        for (template, cause) in [
            ("", "no DNS-1123 subdomain"),
            ("{{ .machine.name }}-", "no DNS-1123 subdomain"),
            (&"é".repeat(40), "no DNS-1123 subdomain"),
            ("{{ .cluster.name }}", "no entry for key \"cluster\""),
            ("{{ upper .machine.name }}", "\"upper\" not defined"),
            ("{{ .machine.name", "unclosed action"),
            ("{{ range 1000000000 }}{{ end }}", "10000 steps"),
            (r#"{{ printf "%999999d%999999d" 1 1 }}"#, "1 MiB"),
            (r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#, "200"),
            (&deep, "100"),
            (&"a".repeat(4097), "4096 bytes"),
        ] {
            let error = render(template, "machine").unwrap_err().to_string();
            assert!(error.contains(cause), "{template}: {error}");
        }
    }
}
