//! The Vulkan layer's file, which `build.rs` links as a shared object.
//!
//! It is compiled as an executable, whose thread-locals would not work in a shared object. So it
//! holds one forwarding function, and the rest is in `kernelscope-vulkan-layer`.
#![cfg_attr(target_os = "linux", no_main)]

// SAFETY: a layer is found by this name, and nothing else in the file has it.
#[cfg(target_os = "linux")]
#[unsafe(no_mangle)]
extern "system" fn vkNegotiateLoaderLayerInterfaceVersion(
    negotiation: &mut kernelscope_vulkan_layer::Negotiation,
) -> i32 {
    kernelscope_vulkan_layer::negotiate(negotiation).as_raw()
}

#[cfg(not(target_os = "linux"))]
fn main() -> std::process::ExitCode {
    eprintln!("kernelscope's Vulkan layer needs Linux");
    std::process::ExitCode::FAILURE
}
