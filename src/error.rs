//! The error of setting up a profiler, a timeline or a timer.

use std::fmt;

use crate::text::printable;

/// Why a profiler, timeline or timer could not be set up. The message names the option or argument
/// at fault, and what it accepts.
#[derive(Clone, Debug)]
pub struct SetupError {
    subject: String,
    message: String,
}

impl SetupError {
    pub(crate) fn new(subject: impl fmt::Display, message: impl fmt::Display) -> Self {
        Self {
            subject: subject.to_string(),
            message: message.to_string(),
        }
    }

    /// The option or argument at fault, such as `FILTER`.
    pub fn subject(&self) -> &str {
        &self.subject
    }
}

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = printable(&self.subject, 200);
        let message = printable(&self.message, 2000);
        write!(f, "{subject}: {message}")
    }
}

impl std::error::Error for SetupError {}
