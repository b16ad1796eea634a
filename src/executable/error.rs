//! Why an executable could not be read, or did not verify.

use std::{error::Error, fmt};

/// The bytes could not be read as an executable. The message names the place and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    message: String,
}

impl ParseError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
        }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for ParseError {}

/// The first fault that [`Executable::verify`](super::Executable::verify) found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError {
    pub(super) field: String,
    pub(super) fault: &'static str,
}

impl VerifyError {
    /// The field at fault, with its indices, such as `exports[1].stages[0].name`.
    pub fn field(&self) -> &str {
        &self.field
    }
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is {}", self.field, self.fault)
    }
}

impl Error for VerifyError {}
