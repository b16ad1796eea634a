//! A Vulkan kernel whose length can be chosen.

use anyhow::Result;
use kernelscope::executable::Module;
use kernelscope::run::vulkan;

const SMALL_VULKAN: &[u8] = include_bytes!("../../../tests/fixtures/small-vulkan-g3.vmfb");

/// Gives `work` a dispatch of `axpy` over that many floats.
pub fn with_axpy<T>(
    device: &vulkan::Device,
    length: u32,
    work: impl FnOnce(vulkan::Dispatch) -> Result<T>,
) -> Result<T> {
    // SAFETY: the model is the IREE compiler's output.
    let axpy = unsafe {
        device.load(
            "small",
            Module::parse(SMALL_VULKAN)?.entries()[0].bytes(),
            0,
        )
    }?;
    let zeros = vec![0; 4 * length as usize];
    let (input, output) = (device.buffer(&zeros)?, device.buffer(&zeros)?);
    let (bindings, constants) = ([&input, &input, &output], [length, 0, length, 0]);
    let workgroups = [length.div_ceil(64).min(65_535), 1, 1];
    work(
        vulkan::Dispatch::new(&axpy, workgroups)
            .bindings(&bindings)
            .constants(&constants),
    )
}
