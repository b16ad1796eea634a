//! Where the weights and the token ids come from: a checkpoint, or a seed.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use encoder::{MAX_TOKENS, VOCABULARY, Weights};
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, from_value};

/// The program that downloads models and tokenizes sentences. It is in `../model`.
const HELPER: &str = "encoder-model";

/// Weights, and each sentence's token ids from `[CLS]` to `[SEP]`.
pub struct Model {
    pub weights: Weights,
    pub tokens: Vec<Vec<u32>>,
}

impl Model {
    /// Random weights, and a made-up id for each word.
    pub fn seeded(sentences: &[String]) -> Self {
        let ids = |sentence: &String| {
            let words = sentence.split_whitespace().map(made_up_id);
            [101].into_iter().chain(words).chain([102]).collect()
        };
        Self::new(Weights::seeded(), sentences.iter().map(ids).collect())
    }

    /// From a directory, or else from Hugging Face by that name.
    pub fn open(name: &str, sentences: &[String]) -> Result<Self> {
        let mut command = helper()?;
        command.arg(name).args(sentences).stderr(Stdio::inherit());
        let output = command.output();
        let output = output.with_context(|| format!("cannot run {:?}", command.get_program()))?;
        ensure!(output.status.success(), "cannot open the model {name:?}");

        let mut answer: Value = serde_json::from_slice(&output.stdout)?;
        let path: PathBuf = from_value(answer["weights"].take())?;
        let weights = read_weights(&path).with_context(|| format!("{path:?}"))?;
        Ok(Self::new(weights, from_value(answer["tokens"].take())?))
    }

    /// Cuts a sentence that is too long, with a warning.
    fn new(weights: Weights, mut tokens: Vec<Vec<u32>>) -> Self {
        for ids in tokens.iter_mut().filter(|ids| ids.len() > MAX_TOKENS) {
            eprintln!("A sentence of {} tokens is cut to {MAX_TOKENS}.", ids.len());
            ids.drain(MAX_TOKENS - 1..ids.len() - 1);
        }
        Self { weights, tokens }
    }
}

/// Runs the [`HELPER`] that is beside this program. If there is none, cargo builds it first.
fn helper() -> Result<Command> {
    let built = std::env::current_exe()?.with_file_name(HELPER);
    let built = built.with_extension(std::env::consts::EXE_EXTENSION);
    if built.is_file() {
        return Ok(Command::new(built));
    }
    eprintln!("--model needs the program {HELPER}, which cargo builds once.");
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/model/Cargo.toml");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--manifest-path", manifest]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    cargo.arg("--");
    Ok(cargo)
}

fn made_up_id(word: &str) -> u32 {
    let mix = |id, byte| (id * 31 + u32::from(byte)) % VOCABULARY as u32;
    word.bytes().fold(0, mix)
}

fn read_weights(path: &Path) -> Result<Weights> {
    let bytes = std::fs::read(path)?;
    let tensors = SafeTensors::deserialize(&bytes).context("not a safetensors file")?;
    let has = |layer: &usize| {
        tensors
            .tensor(&format!("encoder.layer.{layer}.output.dense.bias"))
            .is_ok()
    };
    Weights::load((0..).take_while(has).count().max(1), |name, shape| {
        let tensor = tensors.tensor(name).context("not a MiniLM checkpoint")?;
        let found = (tensor.dtype(), tensor.shape());
        ensure!(
            found == (Dtype::F32, shape),
            "{name} is {found:?}, and MiniLM's is F32 {shape:?}"
        );
        let words = tensor.data().as_chunks().0.iter();
        Ok(words.map(|&word| f32::from_le_bytes(word)).collect())
    })
}
