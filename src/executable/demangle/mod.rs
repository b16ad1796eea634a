//! Readable names for C++, SYCL, Numba and Rust kernels.

mod plain;

use std::fmt::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use super::Executable;
use super::budget::Budget;

const WITH_OFFSET: &str = "_with_offset";
/// A longer symbol stays mangled.
const MAX_SYMBOL: usize = 16 << 10;
/// So does one whose name would be longer than this.
const MAX_NAME: usize = 64 << 10;
/// The C++ parser backtracks, so a bad symbol takes time exponential in its depth. This allows
/// about six nested templates, and keeps the worst symbol to a fraction of a second.
const SHALLOW: u32 = 64;
/// The depth for a symbol that is known to cause little backtracking, and the stack for that.
const DEEP: u32 = 1024;
const DEEP_STACK: usize = 16 << 20;
/// The time for one file's symbols. A real one takes microseconds.
const BASE_TIME: Duration = Duration::from_secs(2);
const TIME_PER_BYTE: Duration = Duration::from_micros(5);

/// Names each export that has no name after its demangled entry point. Only overloads show their parameters.
pub(super) fn display_names(executable: &mut Executable, budget: &mut Budget) {
    let exports = &mut executable.exports;
    let bytes: usize = exports.iter().map(|export| export.entry_point.len()).sum();
    let deadline = Instant::now() + BASE_TIME + TIME_PER_BYTE * bytes as u32;
    let mut late = false;
    let mut name = |entry_point: &str, options| {
        readable(entry_point, |symbol| {
            late = late || Instant::now() > deadline;
            (!late).then(|| demangle(symbol, options, budget))?
        })
    };

    let with_parameters = DemangleOptions::new().no_return_type();
    for export in exports.iter_mut().filter(|export| export.name.is_empty()) {
        export.name = name(&export.entry_point, with_parameters.no_params());
    }
    let mut by_name = Vec::from_iter(exports.iter_mut());
    by_name.sort_by(|a, b| a.name().cmp(&b.name()));
    let groups = by_name.chunk_by_mut(|a, b| a.name() == b.name());
    for namesakes in groups.filter(|group| group.len() > 1) {
        let full = namesakes
            .iter()
            .map(|export| name(&export.entry_point, with_parameters));
        let full = Vec::from_iter(full);
        // Parameters do not tell apart the `static` kernels of different files.
        if full.iter().any(|name| *name != full[0]) {
            (namesakes.iter_mut().zip(full)).for_each(|(export, name)| export.name = name);
        }
    }
    if late {
        let warning = "some names stay mangled, because demangling took too long";
        executable.warnings.push(warning.into());
    }
}

/// The name that a kernel with this symbol is shown under.
#[cfg(feature = "measure")]
pub fn display_name(symbol: &str) -> String {
    let options = DemangleOptions::new().no_return_type().no_params();
    let mut budget = Budget::new(symbol.len(), 1);
    let name = readable(symbol, |symbol| demangle(symbol, options, &mut budget));
    if name.is_empty() { symbol.into() } else { name }
}

/// A symbol's readable name, without what compilers add. It is empty if that is the symbol itself.
fn readable(entry_point: &str, demangle: impl FnOnce(&str) -> Option<String>) -> String {
    let unprefixed = without_static_prefix(entry_point);
    let symbol = unprefixed.unwrap_or(entry_point);
    // For CUDA and HIP, SYCL's compiler adds a second entry point with this suffix.
    let offset = symbol
        .strip_suffix(WITH_OFFSET)
        .filter(|symbol| symbol.starts_with("_ZTS"));
    let (symbol, suffix) = offset.map_or((symbol, ""), |symbol| (symbol, WITH_OFFSET));
    // Both libraries also take symbols without a prefix, and would turn `f` into `float`.
    let is_mangled = symbol.starts_with("_Z") || symbol.starts_with("_R");
    match (is_mangled && symbol.len() <= MAX_SYMBOL).then(|| demangle(symbol)) {
        Some(Some(name)) => {
            // SYCL names a kernel by the symbol that holds a type's name.
            let name = name.strip_prefix("typeinfo name for ").unwrap_or(&name);
            without_numba_tags(without_internal_namespace(name)) + suffix
        }
        _ => unprefixed.unwrap_or_default().into(),
    }
}

/// Separable compilation turns a private symbol into `__nv_static_<length>_<file's id>_<symbol>`.
pub(super) fn without_static_prefix(symbol: &str) -> Option<&str> {
    let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
    rest.get(length.parse().ok()?..)?.strip_prefix('_')
}

/// nvcc may also put a private symbol in a namespace that is named after its file's id.
fn without_internal_namespace(name: &str) -> &str {
    match name.split_once("::") {
        Some((namespace, rest)) if namespace.starts_with("_INTERNAL_") => rest,
        _ => name,
    }
}

/// Numba tags a name with a serial number and its encoded flags: `f[abi:v1][abi:cw51cXTL…]`.
fn without_numba_tags(name: &str) -> String {
    /// C++'s own tags, such as `cxx11`, are shorter than this.
    const FLAGS_LENGTH: usize = 16;
    let is_serial = |tag: &str| {
        tag.strip_prefix('v')
            .is_some_and(|n| n.parse::<u64>().is_ok())
    };
    let mut parts = name.split("[abi:");
    let mut kept = String::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.split_once(']') {
            Some((tag, rest)) if is_serial(tag) || tag.len() >= FLAGS_LENGTH => kept += rest,
            _ => kept.extend(["[abi:", part]),
        }
    }
    kept
}

fn demangle(symbol: &str, options: DemangleOptions, budget: &mut Budget) -> Option<String> {
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return Bounded::collect(budget, |name| write!(name, "{rust:#}"));
    }
    let mut cpp = |depth| {
        let parsed =
            Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(depth));
        let (parsed, options) = (parsed.ok()?, options.recursion_limit(2 * depth));
        Bounded::collect(budget, |name| parsed.structured_demangle(name, &options))
    };
    let shallow = cpp(SHALLOW);
    if shallow.is_some() || !plain::is_plain(symbol) {
        return shallow;
    }
    // The caller's stack may be small.
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(DEEP_STACK);
        thread.spawn_scoped(scope, || cpp(DEEP)).ok()?.join().ok()?
    })
}

/// Substitutions let a short symbol stand for an exponentially long name.
struct Bounded<'a> {
    text: String,
    budget: &'a mut Budget,
}

impl<'a> Bounded<'a> {
    fn collect(
        budget: &'a mut Budget,
        write: impl FnOnce(&mut Self) -> fmt::Result,
    ) -> Option<String> {
        let text = String::new();
        let mut name = Self { text, budget };
        write(&mut name).ok().map(|()| name.text)
    }
}

impl Write for Bounded<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.text.len() + text.len() > MAX_NAME || self.budget.spend(text.len()).is_err() {
            return Err(fmt::Error);
        }
        self.text.write_str(text)
    }
}
