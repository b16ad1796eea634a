//! The probe's file, which `build.rs` links as a shared object.
//!
//! It is compiled as an executable, whose thread-locals would not work in a shared object. So it
//! holds only forwarding functions, and the rest is in `kernelscope-probe`.
#![cfg_attr(target_os = "linux", no_main)]

// SAFETY: a layer is found by this name, and nothing else in the file has it.
#[cfg(target_os = "linux")]
#[unsafe(no_mangle)]
extern "system" fn vkNegotiateLoaderLayerInterfaceVersion(
    negotiation: &mut kernelscope_probe::vulkan::Negotiation,
) -> i32 {
    kernelscope_probe::vulkan::negotiate(negotiation).as_raw()
}

#[cfg(not(target_os = "linux"))]
fn main() -> std::process::ExitCode {
    eprintln!("kernelscope's probe needs Linux");
    std::process::ExitCode::FAILURE
}
