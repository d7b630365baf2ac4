//! A digest of a chart's content, whenever and however often it was packed.

use std::{
    collections::BTreeMap,
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};

/// Helm's own limit on an unpacked chart.
const LARGEST: u64 = 100 << 20;
/// Folders and archives within each other. It also ends a loop of links.
const DEEPEST: usize = 32;
/// What a file or folder counts besides its content, as in an archive.
const ENTRY_SIZE: u64 = 512;

/// What a chart's folder or archive holds.
pub(super) struct Content {
    pub(super) digest: String,
    /// The digest of each file, by its path within the chart.
    pub(super) files: BTreeMap<PathBuf, Vec<u8>>,
    /// The text of `Chart.yaml` and `values.yaml`.
    pub(super) texts: BTreeMap<PathBuf, Vec<u8>>,
}

/// It blocks.
pub(super) fn of_chart(path: &Path) -> Result<Content> {
    let mut files = Files { room: LARGEST, ..Files::default() };
    let (name, levels) = if path.is_dir() { ("", 0) } else { ("chart.tgz", 2) };
    files.add_path(path, Path::new(name), 0)?;
    let mut all = Sha256::new();
    for (name, digest) in &files.digests {
        all.update([name.as_os_str().as_encoded_bytes(), b"\0", digest].concat());
    }
    let [files, texts] = [files.digests, files.texts].map(|map| {
        map.into_iter().map(|(name, it)| (name.iter().skip(levels).collect(), it)).collect()
    });
    Ok(Content { digest: hex::encode(all.finalize()), files, texts })
}

#[derive(Default)]
struct Files {
    digests: BTreeMap<PathBuf, Vec<u8>>,
    texts: BTreeMap<PathBuf, Vec<u8>>,
    room: u64,
}

impl Files {
    fn add_path(&mut self, path: &Path, name: &Path, depth: usize) -> Result<()> {
        self.admit(0, depth)?;
        // A broken link is Helm's to report, or to ignore.
        let Ok(about) = path.metadata() else { return Ok(()) };
        let unreadable = || format!("cannot read {} in the chart", name.display());
        if !about.is_dir() {
            return self.add_file(&mut fs::File::open(path).with_context(unreadable)?, name, depth);
        }
        for entry in fs::read_dir(path).with_context(unreadable)? {
            let entry = entry.with_context(unreadable)?;
            self.add_path(&entry.path(), &name.join(entry.file_name()), depth + 1)?;
        }
        Ok(())
    }

    fn add_file(&mut self, file: &mut dyn Read, name: &Path, depth: usize) -> Result<()> {
        let unreadable = || format!("cannot read {} in the chart", name.display());
        // These have the time at which dependencies were built; the result is in `charts`.
        if name.ends_with("Chart.lock") || name.ends_with("requirements.lock") {
            return Ok(());
        }
        let is_chart = depth == 0 || name.parent().is_some_and(|folder| folder.ends_with("charts"));
        if is_chart && name.extension().is_some_and(|extension| extension == "tgz") {
            let mut archive = tar::Archive::new(GzDecoder::new(file).take(LARGEST));
            for entry in archive.entries().with_context(unreadable)? {
                let mut entry = entry.with_context(unreadable)?;
                self.admit(0, depth)?;
                let inner = name.join(entry.path().with_context(unreadable)?);
                self.add_file(&mut entry, &inner, depth + 1)?;
            }
            return Ok(());
        }
        let (mut digest, mut block) = (Sha256::new(), [0; 8192]);
        while let size @ 1.. = file.read(&mut block).with_context(unreadable)? {
            self.admit(size as u64, depth)?;
            digest.update(&block[..size]);
            if depth == 1 && (name.ends_with("Chart.yaml") || name.ends_with("values.yaml")) {
                self.texts.entry(name.to_owned()).or_default().extend(&block[..size]);
            }
        }
        self.digests.insert(name.to_owned(), digest.finalize().to_vec());
        Ok(())
    }

    fn admit(&mut self, size: u64, depth: usize) -> Result<()> {
        ensure!(depth <= DEEPEST, "the chart is nested more than {DEEPEST} deep");
        let room = self.room.checked_sub(if size == 0 { ENTRY_SIZE } else { size });
        self.room = room.context("the chart is larger than 100 MiB")?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, write::GzEncoder};

    use super::*;

    fn archive(files: &[(&str, &[u8])], time: u64) -> Vec<u8> {
        let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (name, content) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mtime(time);
            builder.append_data(&mut header, name, *content).unwrap();
        }
        builder.into_inner().unwrap().finish().unwrap()
    }

    fn digest(values: &str, time: u64) -> String {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("charts")).unwrap();
        fs::write(dir.path().join("Chart.lock"), time.to_string()).unwrap();
        let packed = archive(&[("sub/values.yaml", values.as_bytes())], time);
        fs::write(dir.path().join("charts/sub.tgz"), packed).unwrap();
        of_chart(dir.path()).unwrap().digest
    }

    #[test]
    fn content_counts_and_the_time_of_packing_does_not() {
        assert_eq!(digest("a: 1", 1), digest("a: 1", 2));
        assert_ne!(digest("a: 1", 1), digest("a: 2", 1));
    }

    #[test]
    fn endless_and_damaged_charts_are_refused() {
        let dir = tempfile::tempdir().unwrap();
        let error = |bytes: &[u8]| {
            fs::write(dir.path().join("c.tgz"), bytes).unwrap();
            of_chart(&dir.path().join("c.tgz")).err().unwrap().to_string()
        };
        let nested =
            (0..40).fold(archive(&[], 0), |inner, _| archive(&[("c/charts/c.tgz", &inner)], 0));
        assert_eq!(error(&nested), "the chart is nested more than 32 deep");
        assert_eq!(error(b"no archive"), "cannot read chart.tgz in the chart");

        let mut files = Files { room: 10_000, ..Files::default() };
        let endless = files.add_file(&mut std::io::repeat(0), Path::new("zeros"), 1);
        assert_eq!(endless.unwrap_err().to_string(), "the chart is larger than 100 MiB");
    }
}
