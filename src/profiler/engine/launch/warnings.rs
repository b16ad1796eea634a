//! Tells the user of each problem once.

use std::fmt;

use crate::process::{self, Inherited};
use crate::sink::tracy::Tracy;
use crate::text::printable;

const MAX_WARNINGS: usize = 100;

pub(crate) struct Warnings {
    given: Inherited<Vec<String>>,
    tracy: Option<Tracy>,
}

impl Warnings {
    pub(crate) fn new(tracy: Option<Tracy>) -> Self {
        let given = Inherited::default();
        Self { given, tracy }
    }

    pub(crate) fn add(&self, message: impl fmt::Display) {
        if self.given.read(Vec::len) < MAX_WARNINGS {
            self.add_final(message);
        } else {
            self.add_final(format_args!(
                "after {MAX_WARNINGS} warnings, no more are shown"
            ));
        }
    }

    /// Adds a line of the final report, however many warnings came before it.
    pub(crate) fn add_final(&self, message: impl fmt::Display) {
        let message = printable(&message.to_string(), 2000);
        let is_new = self.given.write(|given| {
            let is_new = !given.contains(&message);
            given.extend(is_new.then(|| message.clone()));
            is_new
        });
        if is_new {
            process::print(|out| writeln!(out, "kernelscope: {message}"));
            self.tracy.inspect(|tracy| tracy.warn(&message));
        }
    }

    pub(crate) fn all(&self) -> Vec<String> {
        self.given.read(Vec::clone)
    }
}
