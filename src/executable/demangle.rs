//! Readable names for C++ and Rust kernels.

use std::collections::HashMap;
use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, Symbol};

use super::Export;
use super::budget::Budget;

/// A longer name, before or after demangling, stays mangled.
const MAX_NAME: usize = 16 << 10;

/// Names each export after its demangled entry point. Only overloads show their parameters.
pub(super) fn display_names(exports: &mut [Export], budget: &mut Budget) {
    let with_parameters = DemangleOptions::new().no_return_type();
    let mut uses: HashMap<String, usize> = HashMap::new();
    for export in exports.iter_mut() {
        export.name =
            demangle(&export.entry_point, with_parameters.no_params(), budget).unwrap_or_default();
        *uses
            .entry(export.name().unwrap_or_default().into())
            .or_default() += 1;
    }
    for export in exports {
        if uses.get(&export.name).is_some_and(|&count| count > 1) {
            export.name =
                demangle(&export.entry_point, with_parameters, budget).unwrap_or_default();
        }
    }
}

fn demangle(symbol: &str, options: DemangleOptions, budget: &mut Budget) -> Option<String> {
    // Both libraries also take symbols without a prefix, and would turn a kernel `f` into `float`.
    if !(symbol.starts_with("_Z") || symbol.starts_with("_R")) || symbol.len() > MAX_NAME {
        return None;
    }
    let mut name = Bounded {
        text: String::new(),
        budget,
    };
    match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => write!(name, "{rust:#}").ok()?,
        Err(_) => Symbol::new(symbol)
            .ok()?
            .structured_demangle(&mut name, &options)
            .ok()?,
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
