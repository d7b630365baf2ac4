//! Artifacts, sound and not.

use std::io::Write;

use crate::distribution::Distribution;
use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use kube_manager_flux_api::instance::FluxInstanceSpec;
use tar::{Builder, EntryType, Header};

use super::SAMPLE;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The sample, and then one more entry whose header claims `size`.
fn tar_with(path: &str, kind: EntryType, size: usize, content: &[u8]) -> Vec<u8> {
    let mut builder = Builder::new(Vec::new());
    builder.append_dir_all(".", SAMPLE).unwrap();
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header.set_cksum();
    builder.append(&header, content).unwrap();
    builder.into_inner().unwrap()
}

fn with_file(path: &str, content: &[u8]) -> Vec<u8> {
    gzip(&tar_with(path, EntryType::Regular, content.len(), content))
}

fn build(distribution: &Distribution<'_>) -> Result<Vec<serde_json::Value>> {
    let mut spec = FluxInstanceSpec::default();
    spec.distribution.registry = "fluxcd".into();
    Ok(distribution.choose("2.x")?.build("flux-system", &spec)?.objects)
}

#[test]
fn an_archive_builds_like_its_directory_and_unknown_minors_do_not_count() -> Result<()> {
    let (stored, archive) = (Distribution::at(SAMPLE)?, with_file("flux/v2.9.0/rbac.yaml", b""));
    assert_eq!(Distribution::packed(&archive)?.choose("2.x")?.name(), "v2.9.0");
    assert_eq!(build(&Distribution::packed(&archive)?.within_minors_of(&stored))?, build(&stored)?);
    Ok(())
}

#[test]
fn a_bad_archive_is_refused_by_name() {
    let sound = with_file("notes", b"text");
    let mut flipped = sound.clone();
    flipped[sound.len() - 6] ^= 1;
    let entry = |kind, size, content| gzip(&tar_with("odd", kind, size, content));
    let zeros = vec![0; 3 << 20];
    let bomb = [sound.clone(), gzip(&zeros).repeat(34)].concat();
    let helm = "flux/v2.8.0/helm-controller.yaml";
    for (archive, cause) in [
        (b"not gzip at all".to_vec(), "damaged"),
        (gzip(&[b'x'; 2000]), "damaged"),
        (sound[..sound.len() / 2].to_vec(), "damaged"),
        (flipped, "damaged"),
        (gzip(&[0; 1024]), "no folder flux/<version>"),
        (entry(EntryType::Regular, 5000, b"short"), r#""odd" is cut short"#),
        (with_file("flux/../../x", b""), r#""flux/../../x" leaves the archive"#),
        (with_file("/x", b""), r#""/x" leaves the archive"#),
        (entry(EntryType::Symlink, 0, b""), r#""odd" is a link"#),
        (entry(EntryType::Link, 0, b""), r#""odd" is a link"#),
        (entry(EntryType::Fifo, 0, b""), "neither a file nor a directory"),
        (entry(EntryType::Regular, 101 << 20, b""), r#"100 MiB, at the entry "odd""#),
        (entry(EntryType::GNULongName, zeros.len(), &zeros), "64 KiB of headers"),
        (bomb, "more than 100 MiB"),
        (with_file(helm, &zeros), "helm-controller.yaml: it is larger than 2 MiB"),
        (with_file(helm, b"# nothing"), "helm-controller.yaml has no objects"),
        (with_file("flux-images/v2.8.0/upstream-alpine.yaml", b""), "lists no images"),
        (with_file(helm, b"a: ["), "helm-controller.yaml: invalid YAML"),
        (with_file(helm, b"- 1"), "helm-controller.yaml: an object needs"),
    ] {
        let outcome = Distribution::packed(&archive).and_then(|it| build(&it));
        let error = format!("{:#}", outcome.map(drop).expect_err(cause));
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn no_damage_inside_the_tar_causes_a_panic() {
    let (sound, mut dice) =
        (tar_with("notes", EntryType::Regular, 0, b""), fastrand::Rng::with_seed(1));
    let built = (0..100).filter(|_| {
        let mut tar = sound.clone();
        for _ in 0..3 {
            tar[dice.usize(..sound.len())] = *dice.choice(b" \n:-[{&*0a\xff").unwrap();
        }
        Distribution::packed(&gzip(&tar)).and_then(|it| build(&it)).is_ok()
    });
    assert!((1..100).contains(&built.count()));
}
