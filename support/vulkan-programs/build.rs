//! Exports a shader's symbol, as a library with embedded shaders does.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rustc-link-arg-bins=-Wl,--export-dynamic-symbol=from_symbol_data");
}
