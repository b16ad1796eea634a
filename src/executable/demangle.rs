//! Readable names for C++ and Rust kernels.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::time::{Duration, Instant};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use super::Executable;
use super::budget::Budget;

/// A longer name, before or after demangling, stays mangled.
const MAX_NAME: usize = 16 << 10;
/// The C++ parser backtracks, so a bad symbol takes time exponential in its depth. This allows
/// about nine nested templates, and keeps the worst symbol to a fraction of a second.
const MAX_DEPTH: u32 = 64;
/// The time for one file's symbols. A real one takes microseconds.
const BASE_TIME: Duration = Duration::from_secs(2);
const TIME_PER_BYTE: Duration = Duration::from_micros(5);

/// Names each export after its demangled entry point. Only overloads show their parameters.
pub(super) fn display_names(executable: &mut Executable, budget: &mut Budget) {
    let exports = &mut executable.exports;
    let bytes: usize = exports.iter().map(|export| export.entry_point.len()).sum();
    let deadline = Instant::now() + BASE_TIME + TIME_PER_BYTE * bytes as u32;
    let mut late = false;
    let mut name = |symbol: &str, options| {
        // Both libraries also take symbols without a prefix, and would turn `f` into `float`.
        if !(symbol.starts_with("_Z") || symbol.starts_with("_R")) || symbol.len() > MAX_NAME {
            return String::new();
        }
        late = late || Instant::now() > deadline;
        let demangled = (!late).then(|| demangle(symbol, options, budget));
        demangled.flatten().unwrap_or_default()
    };

    let with_parameters = DemangleOptions::new().no_return_type();
    for export in exports.iter_mut() {
        export.name = name(&export.entry_point, with_parameters.no_params());
    }
    let mut last_with_name = HashMap::with_capacity(exports.len());
    let mut overloaded = vec![false; exports.len()];
    for (index, export) in exports.iter().enumerate() {
        if let Some(other) = last_with_name.insert(export.name(), index) {
            (overloaded[other], overloaded[index]) = (true, true);
        }
    }
    for (export, _) in exports.iter_mut().zip(overloaded).filter(|(_, is)| *is) {
        export.name = name(&export.entry_point, with_parameters);
    }
    if late {
        let warning = "some names stay mangled, because demangling took too long";
        executable.warnings.push(warning.into());
    }
}

fn demangle(symbol: &str, options: DemangleOptions, budget: &mut Budget) -> Option<String> {
    let mut name = Bounded {
        text: String::new(),
        budget,
    };
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        write!(name, "{rust:#}").ok()?;
    } else {
        let limits = ParseOptions::default().recursion_limit(MAX_DEPTH);
        let symbol = Symbol::new_with_options(symbol, &limits).ok()?;
        symbol.structured_demangle(&mut name, &options).ok()?;
    }
    Some(name.text)
}

/// Substitutions let a short symbol stand for an exponentially long name.
struct Bounded<'a> {
    text: String,
    budget: &'a mut Budget,
}

impl Write for Bounded<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.text.len() + text.len() > MAX_NAME || self.budget.spend(text.len()).is_err() {
            return Err(fmt::Error);
        }
        self.text.write_str(text)
    }
}
