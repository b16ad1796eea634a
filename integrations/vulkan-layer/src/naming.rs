//! Finds the best name that a pipeline has, and makes it a kernel.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::sync::Arc;

use kernelscope::Kernel;
use kernelscope::executable::{Executable, Export};
use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3;

use crate::session::Session;

/// What tools that embed a file append to its name.
const SUFFIXES: [&str; 6] = ["_data", "_code", "_bin", "_spv", "_spirv", "_comp"];

/// A copy of a shader's code, with what was known of it when the program handed it in.
#[derive(Default)]
pub struct Code {
    bytes: Box<[u8]>,
    /// The exported symbol that starts where it does.
    symbol: Option<String>,
    pub debug_name: Mutex<String>,
}

/// What a compute pipeline or a shader object was made from.
pub struct Recipe {
    pub code: Arc<Code>,
    pub entry_point: String,
    /// The specialisation constants' values, by their ids in rising order.
    pub constants: Vec<(u32, Vec<u8>)>,
    pub debug_name: String,
}

impl Code {
    /// `bytes` must still be the program's own, for their address says where they came from.
    pub fn copy(bytes: &[u8]) -> Self {
        Self {
            bytes: bytes.into(),
            symbol: symbol_at(bytes),
            debug_name: Mutex::default(),
        }
    }
}

fn symbol_at(bytes: &[u8]) -> Option<String> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address. If it succeeds it fills `info`, whose strings last as long
    // as the library that holds `bytes`.
    unsafe {
        let is_found = libc::dladdr(bytes.as_ptr().cast(), info.as_mut_ptr()) != 0;
        let info = is_found.then(|| info.assume_init())?;
        let starts_here = std::ptr::addr_eq(info.dli_saddr, bytes.as_ptr());
        (starts_here && !info.dli_sname.is_null())
            .then(|| name_in_symbol(CStr::from_ptr(info.dli_sname)))
    }
}

fn name_in_symbol(symbol: &CStr) -> String {
    let symbol = symbol.to_string_lossy();
    let mangled = cpp_demangle::Symbol::new(symbol.as_bytes()).ok();
    let demangled = mangled.filter(|_| symbol.starts_with("_Z"));
    let demangled = demangled.and_then(|symbol| symbol.demangle().ok());
    let whole = demangled.as_deref().unwrap_or(&symbol);
    let shorten = |name, suffix| str::strip_suffix(name, suffix).unwrap_or(name);
    SUFFIXES.into_iter().fold(whole, shorten).to_owned()
}

impl Recipe {
    pub fn load(&self, session: &Session) -> Kernel {
        if let Some(kernel) = session.listed(&self.code.bytes, &self.entry_point) {
            return kernel;
        }
        let parsed = Executable::parse(&self.code.bytes).ok();
        let mut exports = parsed.iter().flat_map(Executable::exports);
        let original = exports.find(|export| export.entry_point() == Some(&self.entry_point));
        let own_name = original.and_then(Export::name).unwrap_or(&self.entry_point);
        let anonymous = format!("shader_{:08x}", self.hash() >> 32);
        let module_name = self.code.debug_name.lock().clone();
        let names = [
            self.debug_name.as_str(),
            &module_name,
            if own_name == "main" { "" } else { own_name },
            self.code.symbol.as_deref().unwrap_or_default(),
        ];
        let name = names.into_iter().find(|name| !name.trim().is_empty());

        // The profiler tells apart kernels of one name by their entry points. This one stands for
        // the code and the constants, so that each specialisation has a row of its own.
        let mut export = Export::new(name.unwrap_or(&anonymous)).with_entry_point(&anonymous);
        if let Some(location) = original.and_then(Export::location) {
            export = export.at(location.file(), location.line());
        }
        let mut builder = Executable::builder().export(export);
        for source in parsed.iter().flat_map(Executable::sources) {
            builder = builder.source(source.path(), source.content());
        }
        session.profiler.load("", &builder.build()).by_ordinal(0)
    }

    fn hash(&self) -> u64 {
        let mut hash = Xxh3::new();
        hash.update(&self.code.bytes);
        hash.update(self.entry_point.as_bytes());
        for (id, value) in &self.constants {
            hash.update(&id.to_le_bytes());
            hash.update(value);
        }
        hash.digest()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_symbol_loses_its_mangling_and_its_suffixes() {
        let name = super::name_in_symbol;
        assert_eq!(name(c"rms_norm_f32_data"), "rms_norm_f32");
        assert_eq!(name(c"gelu_comp_spv"), "gelu");
        assert_eq!(name(c"_ZN7shaders8gelu_spvE"), "shaders::gelu");
        assert_eq!(name(c"f"), "f");
    }
}
