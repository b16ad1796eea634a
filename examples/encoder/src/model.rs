//! Where the weights and the token ids come from: a checkpoint, or a seed.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use encoder::{MAX_TOKENS, VOCABULARY, Weights};
use safetensors::{Dtype, SafeTensors};
use tokenizers::Tokenizer;

use crate::hub::locate;

pub struct Model {
    pub weights: Weights,
    tokenizer: Option<Tokenizer>,
}

impl Model {
    pub fn seeded() -> Self {
        Self {
            weights: Weights::seeded(),
            tokenizer: None,
        }
    }

    /// From a directory, or else from Hugging Face by that name.
    pub fn open(name: &str) -> Result<Self> {
        let path = locate(name, "tokenizer.json")?;
        let mut tokenizer =
            Tokenizer::from_file(&path).map_err(|error| anyhow!("{path:?}: {error}"))?;
        // The file pads and cuts every sentence to 128 tokens.
        tokenizer
            .with_padding(None)
            .with_truncation(None)
            .map_err(|error| anyhow!(error))?;
        let path = locate(name, "model.safetensors")?;
        Ok(Self {
            weights: read_weights(&path).with_context(|| format!("{path:?}"))?,
            tokenizer: Some(tokenizer),
        })
    }

    /// The sentence's ids, from `[CLS]` to `[SEP]`. Too long a sentence is cut, with a warning.
    pub fn tokenize(&self, sentence: &str) -> Result<Vec<u32>> {
        let mut ids: Vec<u32> = match &self.tokenizer {
            Some(tokenizer) => {
                let encoded = tokenizer
                    .encode(sentence, true)
                    .map_err(|error| anyhow!(error))?;
                encoded.get_ids().to_vec()
            }
            None => {
                let words = sentence.split_whitespace().map(made_up_id);
                [101].into_iter().chain(words).chain([102]).collect()
            }
        };
        if ids.len() > MAX_TOKENS {
            eprintln!("A sentence of {} tokens is cut to {MAX_TOKENS}.", ids.len());
            ids.drain(MAX_TOKENS - 1..ids.len() - 1);
        }
        Ok(ids)
    }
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
