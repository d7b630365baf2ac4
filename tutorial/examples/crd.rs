//! Prints the CRD.

use kube::CustomResourceExt;

fn main() -> anyhow::Result<()> {
    println!("{}", serde_json::to_string_pretty(&allowances::Allowance::crd())?);
    Ok(())
}
