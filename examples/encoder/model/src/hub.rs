//! Finds a model's files in a directory, or fetches them from Hugging Face.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::tls::{RootCerts, TlsConfig};

/// `model` is a directory, or else a name whose files are downloaded once to the user's cache.
pub fn locate(model: &str, file: &str) -> Result<PathBuf> {
    if Path::new(model).is_dir() {
        return Ok(Path::new(model).join(file));
    }
    let is_word = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    ensure!(
        model
            .split_once('/')
            .is_some_and(|(owner, name)| is_word(owner) && is_word(name)),
        "{model:?} is neither a directory nor a Hugging Face name (OWNER/MODEL)"
    );
    let cache = dirs::cache_dir().context("there is no cache directory to download to")?;
    let directory = cache.join("kernelscope-encoder").join(model);
    if !directory.join(file).is_file() {
        let hub = std::env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let url = format!("{}/{model}/resolve/main/{file}", hub.trim_end_matches('/'));
        download(&url, &directory, file)
            .with_context(|| format!("{model:?} is no directory, and {url} did not download"))?;
    }
    Ok(directory.join(file))
}

fn download(url: &str, directory: &Path, file: &str) -> Result<()> {
    let request = ureq::get(url).config();
    let request = request
        .tls_config(
            TlsConfig::builder()
                .root_certs(RootCerts::PlatformVerifier)
                .build(),
        )
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(300)));
    let body = request.build().call()?.into_body();

    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?;
    let bar = body
        .content_length()
        .map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style).with_message(file.to_owned());
    // The file gets its name only once it is whole.
    std::fs::create_dir_all(directory)?;
    let mut partial = tempfile::NamedTempFile::new_in(directory)?;
    std::io::copy(&mut bar.wrap_read(body.into_reader()), &mut partial)?;
    partial.persist(directory.join(file))?;
    bar.finish();
    Ok(())
}
