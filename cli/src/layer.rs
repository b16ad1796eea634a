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

// SAFETY: NVIDIA's driver looks for this name, and nothing else in the file has it.
#[cfg(target_os = "linux")]
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> std::ffi::c_int {
    kernelscope_probe::cuda::initialise()
}

// SAFETY: NVTX looks for this name, and nothing else in the file has it.
#[cfg(target_os = "linux")]
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    get_table: kernelscope_probe::cuda::nvtx::GetTable,
) -> std::ffi::c_int {
    // SAFETY: only NVTX calls this, with its own function.
    unsafe { kernelscope_probe::cuda::nvtx::initialise(get_table) }
}

#[cfg(not(target_os = "linux"))]
fn main() -> std::process::ExitCode {
    eprintln!("kernelscope's probe needs Linux");
    std::process::ExitCode::FAILURE
}
