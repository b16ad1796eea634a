//! The type of a binding: its shape and its element.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};

use super::element::Element;

const MAX_BYTES: u64 = 16 << 30;
const PREVIEW_ELEMENTS: usize = 8;

/// A shape and an element type, such as `64x128xf32`. At most [`MAX_BYTES`] in size.
#[derive(Clone)]
pub struct TensorType {
    pub shape: Vec<u64>,
    pub element: Element,
    bytes: usize,
}

impl TensorType {
    /// An empty vector with room for the tensor.
    pub fn allocate(&self) -> Result<Vec<u8>> {
        let mut data = Vec::new();
        data.try_reserve_exact(self.bytes)
            .with_context(|| format!("no memory for {self}"))?;
        Ok(data)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The first few elements of `data`.
    pub fn preview(&self, data: &[u8]) -> String {
        let mut elements = data.chunks(self.element.bytes);
        let shown = elements.by_ref().take(PREVIEW_ELEMENTS);
        let mut values: Vec<_> = shown.map(|bytes| self.element.decode(bytes)).collect();
        values.extend(elements.next().map(|_| "...".to_owned()));
        values.join(" ")
    }
}

impl FromStr for TensorType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split(['x', 'X']).map(str::trim);
        let element: Element = parts.next_back().unwrap_or_default().parse()?;
        let dimension = |part: &str| {
            let size = part.parse().ok().filter(|&size| size > 0);
            size.ok_or_else(|| format!("{part:?} is not a dimension; write one like 64x128xf32"))
        };
        let shape = parts.map(dimension).collect::<Result<Vec<u64>, _>>()?;
        let bytes = (shape.iter().copied())
            .try_fold(element.bytes as u64, u64::checked_mul)
            .filter(|&bytes| bytes <= MAX_BYTES)
            .and_then(|bytes| bytes.try_into().ok())
            .ok_or_else(|| format!("a binding holds at most {} GiB", MAX_BYTES >> 30))?;
        Ok(Self {
            shape,
            element,
            bytes,
        })
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape
            .iter()
            .try_for_each(|size| write!(f, "{size}x"))?;
        self.element.fmt(f)
    }
}
