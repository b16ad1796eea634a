//! Reads statistics files, and says what is wrong with one that cannot be read.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use kernelscope::internal::statistics::VERSION;
use kernelscope::sink::Statistics;
use serde::Deserialize;
use serde::de::IgnoredAny;

const NOT_OURS: &str = "it is not a statistics file; KERNELSCOPE_STATS=FILE.json writes one";

/// Enough of a file to tell a damaged one of ours from a later one, and from another kind.
#[derive(Deserialize)]
struct Outline {
    version: serde_json::Value,
    #[serde(rename = "kernels")]
    _kernels: IgnoredAny,
    launched: Option<IgnoredAny>,
}

/// `path` itself, or the JSON files in the directory that it names, by name.
pub fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = fs::read_dir(path)
        .and_then(|entries| {
            entries
                .map_ok(|entry| entry.path())
                .try_collect::<_, Vec<_>, _>()
        })
        .with_context(|| format!("cannot list {}", path.display()))?;
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('.') && name.to_lowercase().ends_with(".json")
    });
    ensure!(!files.is_empty(), "{} holds no .json file", path.display());
    files.sort();
    Ok(files)
}

/// The run in the file at `path`. Every command reads through this function.
pub fn read(path: &Path) -> Result<Statistics> {
    read_json(path).with_context(|| format!("cannot read {}", path.display()))
}

/// The sum of the files at `paths`. Only one of them is in memory at a time.
pub fn merged(paths: &[PathBuf]) -> Result<Statistics> {
    let runs = paths.iter().map(|path| read(path));
    runs.process_results(|runs| Statistics::merge(runs))
}

fn read_json(path: &Path) -> Result<Statistics> {
    // The beginning is enough to refuse a large file of another kind, such as a model's weights.
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    (&mut file).take(1 << 16).read_to_end(&mut bytes)?;
    match encoding_rs::UTF_8.decode(&bytes).0.trim_start() {
        "" => bail!("it is empty"),
        start => ensure!(start.starts_with('{'), NOT_OURS),
    }
    file.read_to_end(&mut bytes)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    serde_json::from_str(&text).map_err(|error| diagnose(&text, error))
}

fn check_version(version: u64) -> Result<()> {
    ensure!(
        version <= VERSION,
        "it has version {version}, from a later kernelscope; this one reads version {VERSION}"
    );
    ensure!(version == VERSION, NOT_OURS);
    Ok(())
}

fn diagnose(text: &str, error: serde_json::Error) -> anyhow::Error {
    match serde_json::from_str::<Outline>(text) {
        Ok(outline) => match outline.version.as_u64().map(check_version) {
            Some(Err(error)) => error,
            _ if outline.launched.is_some() => anyhow!("it is damaged: {error}"),
            _ => anyhow!(NOT_OURS),
        },
        Err(error) if error.is_eof() => anyhow!("it is cut short, at line {}", error.line()),
        Err(error) if error.is_syntax() => anyhow!("it is not valid JSON: {error}"),
        Err(_) => anyhow!(NOT_OURS),
    }
}
