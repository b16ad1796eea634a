//! Tells the user of each problem once.

use std::fmt;
use std::io::Write;

use parking_lot::Mutex;

use crate::text::printable;

const MAX_WARNINGS: usize = 100;

#[derive(Default)]
pub(super) struct Warnings(Mutex<Vec<String>>);

impl Warnings {
    pub(super) fn add(&self, message: impl fmt::Display) {
        if self.0.lock().len() < MAX_WARNINGS {
            self.add_final(message);
        } else {
            self.add_final(format_args!(
                "after {MAX_WARNINGS} warnings, no more are shown"
            ));
        }
    }

    /// Adds a line of the final report, however many warnings came before it.
    pub(super) fn add_final(&self, message: impl fmt::Display) {
        let message = printable(&message.to_string(), 2000);
        let mut given = self.0.lock();
        if !given.contains(&message) {
            print(&format!("kernelscope: {message}\n"));
            given.push(message);
        }
    }

    pub(super) fn all(&self) -> Vec<String> {
        self.0.lock().clone()
    }
}

/// Writes to standard error. Unlike `eprint!`, this does not panic when that is closed or full.
pub(super) fn print(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}
