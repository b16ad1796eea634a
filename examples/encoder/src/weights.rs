//! The model's parameters, laid out in one buffer.

use anyhow::Result;

use crate::sizes::{HIDDEN, INTERMEDIATE, POSITIONS, VOCABULARY};

/// A matrix is stored as panels of this many output columns, so that a matmul reads it in order.
pub const PANEL: usize = 16;

/// Where a layer's weight and bias start in the buffer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offsets {
    pub weight: usize,
    pub bias: usize,
}

#[derive(Debug)]
pub struct Layer {
    pub qkv: Offsets,
    pub attention_out: Offsets,
    pub attention_norm: Offsets,
    pub up: Offsets,
    pub down: Offsets,
    pub output_norm: Offsets,
}

/// Every parameter of the model.
#[derive(Debug)]
pub struct Weights {
    data: Vec<f32>,
    /// The weight is a row per word, and the bias a row per position.
    pub(crate) embedding: Offsets,
    pub(crate) embedding_norm: Offsets,
    pub(crate) layers: Vec<Layer>,
}

impl Weights {
    /// Random values in the real shapes: the same on every run, and of no use as a model.
    pub fn seeded() -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let weights = Self::load(6, |name, shape| {
            let (mean, spread) = match shape {
                [_, inputs] => (0.0, (3.0 / *inputs as f32).sqrt()),
                _ if name.ends_with("LayerNorm.weight") => (1.0, 0.2),
                _ => (0.0, 0.1),
            };
            let value = |_| mean + spread * (2.0 * random.f32() - 1.0);
            Ok((0..shape.iter().product::<usize>()).map(value).collect())
        });
        weights.expect("seeding cannot fail")
    }

    /// Asks `tensor` for each parameter, by its name and shape in a BERT checkpoint.
    pub fn load(
        layers: usize,
        tensor: impl FnMut(&str, &[usize]) -> Result<Vec<f32>>,
    ) -> Result<Self> {
        let mut builder = Builder {
            data: Vec::new(),
            tensor,
        };
        let embedding = builder.embedding()?;
        let embedding_norm = builder.norm("embeddings.LayerNorm")?;
        let layer = |index| {
            let at = |name| format!("encoder.layer.{index}.{name}");
            let qkv = [
                "attention.self.query",
                "attention.self.key",
                "attention.self.value",
            ];
            Ok(Layer {
                qkv: builder.linear(&qkv.map(at), HIDDEN, HIDDEN)?,
                attention_out: builder.linear(&[at("attention.output.dense")], HIDDEN, HIDDEN)?,
                attention_norm: builder.norm(&at("attention.output.LayerNorm"))?,
                up: builder.linear(&[at("intermediate.dense")], HIDDEN, INTERMEDIATE)?,
                down: builder.linear(&[at("output.dense")], INTERMEDIATE, HIDDEN)?,
                output_norm: builder.norm(&at("output.LayerNorm"))?,
            })
        };
        Ok(Self {
            layers: (0..layers).map(layer).collect::<Result<_>>()?,
            data: builder.data,
            embedding,
            embedding_norm,
        })
    }

    /// The buffer that kernels read.
    pub fn data(&self) -> &[f32] {
        &self.data
    }
}

struct Builder<F> {
    data: Vec<f32>,
    tensor: F,
}

impl<F: FnMut(&str, &[usize]) -> Result<Vec<f32>>> Builder<F> {
    fn push(&mut self, weight: &[f32], bias: &[f32]) -> Offsets {
        let start = self.data.len();
        self.data.extend(weight);
        self.data.extend(bias);
        Offsets {
            weight: start,
            bias: start + weight.len(),
        }
    }

    fn embedding(&mut self) -> Result<Offsets> {
        let mut table = |name, rows| {
            (self.tensor)(
                &format!("embeddings.{name}_embeddings.weight"),
                &[rows, HIDDEN],
            )
        };
        let words = table("word", VOCABULARY)?;
        let mut positions = table("position", POSITIONS)?;
        // A single sentence has token type 0 throughout.
        let types = table("token_type", 2)?;
        for (position, kind) in positions.iter_mut().zip(types[..HIDDEN].iter().cycle()) {
            *position += kind;
        }
        Ok(self.push(&words, &positions))
    }

    fn norm(&mut self, name: &str) -> Result<Offsets> {
        let weight = (self.tensor)(&format!("{name}.weight"), &[HIDDEN])?;
        let bias = (self.tensor)(&format!("{name}.bias"), &[HIDDEN])?;
        Ok(self.push(&weight, &bias))
    }

    /// Several layers with one input become one, with their outputs side by side.
    fn linear(&mut self, names: &[String], inputs: usize, outputs: usize) -> Result<Offsets> {
        let (mut panels, mut bias) = (Vec::new(), Vec::new());
        for name in names {
            let matrix = (self.tensor)(&format!("{name}.weight"), &[outputs, inputs])?;
            for rows in matrix.chunks(PANEL * inputs) {
                panels.extend((0..PANEL * inputs).map(|i| rows[i % PANEL * inputs + i / PANEL]));
            }
            bias.extend((self.tensor)(&format!("{name}.bias"), &[outputs])?);
        }
        Ok(self.push(&panels, &bias))
    }
}
