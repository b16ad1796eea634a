//! Finds the best name that a shader has, and makes it a kernel.

use kernelscope::Kernel;
use kernelscope::executable::{Executable, Export};
use kernelscope_probe::vulkan::record::ShaderInfo;

use crate::record::feed::Target;

/// What tools that embed a file append to its name.
const SUFFIXES: [&str; 6] = ["_data", "_code", "_bin", "_spv", "_spirv", "_comp"];

pub fn load(target: &Target, shader: &ShaderInfo) -> Kernel {
    let code = target.directory.code(shader.code);
    let parsed = code.and_then(|code| Executable::parse(&code).ok());
    let mut exports = parsed.iter().flat_map(Executable::exports);
    let original = exports.find(|export| export.entry_point() == Some(shader.entry_point));
    let own_name = original.and_then(Export::name).unwrap_or(shader.entry_point);
    let anonymous = format!("shader_{:08x}", shader.identity >> 32);
    let names = [
        shader.debug_name,
        shader.module_name,
        if own_name == "main" { "" } else { own_name },
        &name_in_symbol(shader.symbol),
    ];
    let name = names.into_iter().find(|name| !name.trim().is_empty());

    // The profiler tells apart kernels of one name by their entry points. This one stands for the code
    // and the constants, so that each specialisation has a row of its own.
    let mut export = Export::new(name.unwrap_or(&anonymous)).with_entry_point(&anonymous);
    if let Some(location) = original.and_then(Export::location) {
        export = export.at(location.file(), location.line());
    }
    let mut builder = Executable::builder().export(export);
    for source in parsed.iter().flat_map(Executable::sources) {
        builder = builder.source(source.path(), source.content());
    }
    target.profiler.load("", &builder.build()).by_ordinal(0)
}

fn name_in_symbol(symbol: &str) -> String {
    let mangled = cpp_demangle::Symbol::new(symbol.as_bytes()).ok();
    let demangled = mangled.filter(|_| symbol.starts_with("_Z"));
    let demangled = demangled.and_then(|symbol| symbol.demangle().ok());
    let whole = demangled.as_deref().unwrap_or(symbol);
    let shorten = |name, suffix| str::strip_suffix(name, suffix).unwrap_or(name);
    SUFFIXES.into_iter().fold(whole, shorten).to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_symbol_loses_its_mangling_and_its_suffixes() {
        let name = super::name_in_symbol;
        assert_eq!(name("rms_norm_f32_data"), "rms_norm_f32");
        assert_eq!(name("gelu_comp_spv"), "gelu");
        assert_eq!(name("_ZN7shaders8gelu_spvE"), "shaders::gelu");
        assert_eq!(name("f"), "f");
    }
}
