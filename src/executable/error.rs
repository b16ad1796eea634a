//! Why an executable could not be read, or did not verify.

use std::{error::Error, fmt, io};

/// The bytes could not be read as an executable. The message names the place and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    message: String,
    without_metadata: bool,
}

impl ParseError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            without_metadata: false,
        }
    }

    /// The input is `what`, which has nothing to read.
    pub(super) fn no_metadata(what: &str) -> Self {
        Self {
            message: format!("this is {what}, which has no kernel metadata that can be read"),
            without_metadata: true,
        }
    }

    /// Puts the enclosing place before the message.
    pub(super) fn at(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// Whether the input is of a known kind that has nothing to read, such as a bare code object
    /// or a VMVX module, as opposed to being damaged or unknown.
    pub fn is_without_metadata(&self) -> bool {
        self.without_metadata
    }
}

impl From<io::Error> for ParseError {
    fn from(error: io::Error) -> Self {
        Self::new(error.to_string())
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
