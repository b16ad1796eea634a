//! A binding as the command line describes it, and its bytes.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result};

use super::element::Element;
use super::npy;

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

/// One `--binding`.
#[derive(Clone)]
pub struct BindingSpec {
    pub ty: TensorType,
    contents: Contents,
}

#[derive(Clone)]
enum Contents {
    /// One element to repeat, or all of them.
    Values(Vec<u8>),
    File(PathBuf),
}

impl BindingSpec {
    /// The buffer's first contents: row-major and little-endian.
    pub fn read(&self) -> Result<Vec<u8>> {
        match &self.contents {
            Contents::File(path) => npy::read(path, &self.ty).with_context(|| format!("{path:?}")),
            Contents::Values(values) => {
                let mut data = self.ty.allocate()?;
                data.extend(values);
                while data.len() < self.ty.bytes {
                    data.extend_from_within(..data.len().min(self.ty.bytes - data.len()));
                }
                Ok(data)
            }
        }
    }
}

impl FromStr for BindingSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (ty, value) = text.split_once('=').unwrap_or((text, "0"));
        let ty: TensorType = ty.parse()?;
        let contents = match value.trim().strip_prefix('@') {
            Some("") => return Err("expected a .npy file after @".into()),
            Some(path) => Contents::File(path.into()),
            None => Contents::Values(parse_values(value, &ty)?),
        };
        Ok(Self { ty, contents })
    }
}

fn parse_values(text: &str, ty: &TensorType) -> Result<Vec<u8>, String> {
    let mut values = Vec::new();
    let separator = |c: char| c.is_whitespace() || ",[]".contains(c);
    for value in text.split(separator).filter(|value| !value.is_empty()) {
        ty.element.encode(value, &mut values)?;
    }
    let [given, all] = [values.len(), ty.bytes].map(|bytes| bytes / ty.element.bytes);
    if given != 1 && given != all {
        return Err(format!("{ty} takes one value or all {all}, not {given}"));
    }
    Ok(values)
}
