//! Standard output and standard error, for the commands that print one answer.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use kernelscope::internal::table::{Style, printable};

/// The style of a table on `stream`.
pub fn style_for(stream: &impl IsTerminal) -> Style {
    if stream.is_terminal() {
        Style::terminal()
    } else {
        Style::Whole
    }
}

/// Gives `write` standard output. It is no error if the reader has seen enough, as `head` has.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes one line to standard error.
pub fn complain(message: &str) {
    // There is nowhere left to report a failure to report.
    let _ = writeln!(io::stderr(), "kernelscope: {}", printable(message));
}

/// As in `1 frame` and `2 frames`.
pub fn counted(number: u64, one: &str, several: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { several })
}
