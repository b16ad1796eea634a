//! Links the second binary as a shared object, since `cargo install` installs only binaries.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    for argument in [
        "-shared",
        // The program may be written in Rust too, so the probe keeps its symbols to itself.
        "-Wl,--exclude-libs,ALL",
        "-Wl,-Bsymbolic",
        "-Wl,--export-dynamic-symbol=vkNegotiateLoaderLayerInterfaceVersion",
        "-Wl,--export-dynamic-symbol=InitializeInjection",
        "-Wl,--export-dynamic-symbol=InitializeInjectionNvtx2",
        // The loader unloads layers with their instance, but threads and exit handlers remain.
        "-Wl,-z,nodelete",
    ] {
        println!("cargo:rustc-link-arg-bin=libkernelscope_layer={argument}");
    }
}
