//! `encoder-model DIR|NAME SENTENCE...` serves the encoder's `--model`.
//!
//! It finds or downloads the model's files, and prints `{"weights": PATH, "tokens": [[ID, ...], ...]}`.
//! It is a program of its own because a tokenizer and TLS take longer to build than the whole encoder.

mod hub;

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use tokenizers::Tokenizer;

fn main() -> ExitCode {
    let outcome = run().inspect_err(|error| eprintln!("encoder-model: {error:#}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let model = arguments.next();
    let model = model.context("usage: encoder-model DIR|NAME SENTENCE...")?;

    let path = hub::locate(&model, "tokenizer.json")?;
    let tokens = tokenize(&path, arguments).map_err(|error| anyhow!("{path:?}: {error}"))?;
    let weights = serde_json::to_value(hub::locate(&model, "model.safetensors")?)?;
    let answer = json!({ "weights": weights, "tokens": tokens });
    Ok(writeln!(stdout(), "{answer}")?)
}

/// Each sentence's ids, from `[CLS]` to `[SEP]`.
fn tokenize(
    path: &std::path::Path,
    sentences: impl Iterator<Item = String>,
) -> tokenizers::Result<Vec<Vec<u32>>> {
    let mut tokenizer = Tokenizer::from_file(path)?;
    // The file pads and cuts every sentence to 128 tokens.
    tokenizer.with_padding(None).with_truncation(None)?;
    let ids = |sentence| Ok(tokenizer.encode(sentence, true)?.get_ids().to_vec());
    sentences.map(ids).collect()
}
