//! A binding as the command line describes it, and its first contents.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};

use super::npy;
use super::tensor::TensorType;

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
    /// The `.npy` file that it is read from, if there is one.
    pub fn file(&self) -> Option<&Path> {
        match &self.contents {
            Contents::File(path) => Some(path),
            Contents::Values(_) => None,
        }
    }

    /// The buffer's first contents: row-major and little-endian.
    pub fn read(&self) -> Result<Vec<u8>> {
        match &self.contents {
            Contents::File(path) => npy::read(path, &self.ty).with_context(|| format!("{path:?}")),
            Contents::Values(values) => {
                let mut data = self.ty.allocate()?;
                data.extend(values);
                while data.len() < self.ty.bytes() {
                    data.extend_from_within(..data.len().min(self.ty.bytes() - data.len()));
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
    let [given, all] = [values.len(), ty.bytes()].map(|bytes| bytes / ty.element.bytes);
    if given != 1 && given != all {
        return Err(format!("{ty} takes one value or all {all}, not {given}"));
    }
    Ok(values)
}
