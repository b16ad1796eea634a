//! The error that every runner returns.

use std::fmt;

/// Why an executable could not be loaded or dispatched.
///
/// The message is for people, and [`kind`](Self::kind) is for code.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The bytes are not a well-formed executable for this kind of device.
    InvalidExecutable,
    /// The call does not match the executable, as with a wrong number of bindings or constants.
    InvalidArgument,
    /// No export has that name.
    NotFound,
    /// No export has that ordinal.
    OutOfRange,
    /// The executable does not carry the information that was asked for.
    NotAvailable,
    /// The executable requires an import that nothing provides.
    MissingImport,
    /// The kernel ran and returned this failure code.
    Kernel(i32),
    /// There is no such device, or no driver for it.
    NoDevice,
    /// The executable or an option needs something that the device or platform lacks.
    Unsupported,
    /// The device, its driver or the operating system failed.
    Device,
}

impl Error {
    #[cold]
    #[allow(dead_code, reason = "some platforms and feature sets have no runner")]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            message: message.to_string().into(),
        }
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
