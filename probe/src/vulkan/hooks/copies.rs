//! Copies and fills, which are timed as dispatches are, and the buffers whose sizes a fill may need.

use std::ffi::c_void;

use ash::vk::{self, Buffer, CommandBuffer, DeviceSize, Image, ImageLayout};

use super::commands::timed;
use crate::guard;
use crate::vulkan::loader::array;
use crate::vulkan::next::Next;
use crate::vulkan::record::CopyCommand;
use crate::vulkan::state::commands::Timeable;
use crate::vulkan::state::device::Device;

/// Defines hooks that time a command. The closure gives the bytes that it writes, from the device.
macro_rules! copies {
    ($($version:ident.$name:ident($($argument:ident: $type:ty),*) = $command:ident, $bytes:expr;)*) => {$(
        pub unsafe extern "system" fn $name(buffer: CommandBuffer, $($argument: $type),*) {
            // SAFETY: the call is valid.
            unsafe {
                let work = Timeable::Copy(CopyCommand::$command, &$bytes);
                timed(buffer, work, |next| (next.core.$version().$name)(buffer, $($argument),*));
            }
        }
    )*};
}

/// The size of an image's texels is not known, and so neither are its bytes.
fn unknown(_: &Device) -> u64 {
    0
}

copies! {
    fp_v1_0.cmd_copy_buffer(from: Buffer, to: Buffer, count: u32, regions: *const vk::BufferCopy)
        = Buffer, |_| array(regions, count).iter().map(|region| region.size).sum();
    fp_v1_3.cmd_copy_buffer2(info: &vk::CopyBufferInfo2)
        = Buffer, |_| array(info.p_regions, info.region_count).iter().map(|region| region.size).sum();
    fp_v1_0.cmd_update_buffer(to: Buffer, offset: DeviceSize, size: DeviceSize, data: *const c_void)
        = Update, |_| size;
    fp_v1_0.cmd_fill_buffer(to: Buffer, offset: DeviceSize, size: DeviceSize, data: u32)
        = Fill, |device| filled(device, to, offset, size);

    fp_v1_0.cmd_copy_image(
        from: Image, from_layout: ImageLayout, to: Image, to_layout: ImageLayout, count: u32,
        regions: *const vk::ImageCopy
    ) = Image, unknown;
    fp_v1_3.cmd_copy_image2(info: &vk::CopyImageInfo2) = Image, unknown;
    fp_v1_0.cmd_copy_buffer_to_image(
        from: Buffer, to: Image, layout: ImageLayout, count: u32, regions: *const vk::BufferImageCopy
    ) = BufferToImage, unknown;
    fp_v1_3.cmd_copy_buffer_to_image2(info: &vk::CopyBufferToImageInfo2) = BufferToImage, unknown;
    fp_v1_0.cmd_copy_image_to_buffer(
        from: Image, layout: ImageLayout, to: Buffer, count: u32, regions: *const vk::BufferImageCopy
    ) = ImageToBuffer, unknown;
    fp_v1_3.cmd_copy_image_to_buffer2(info: &vk::CopyImageToBufferInfo2) = ImageToBuffer, unknown;
}

/// A fill of `WHOLE_SIZE` covers the whole words from `offset` to the end of the buffer.
fn filled(device: &Device, buffer: Buffer, offset: DeviceSize, size: DeviceSize) -> u64 {
    let rest = || {
        Some(
            device
                .buffer_sizes
                .read()
                .get(&buffer)?
                .checked_sub(offset)?
                / 4
                * 4,
        )
    };
    match size {
        vk::WHOLE_SIZE => rest().unwrap_or(0),
        _ => size,
    }
}

pub unsafe extern "system" fn create_buffer(
    device: vk::Device,
    info: &vk::BufferCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    buffer: *mut Buffer,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let result =
            (Next::of(device).core.fp_v1_0().create_buffer)(device, info, allocator, buffer);
        if result == vk::Result::SUCCESS {
            guard::attempt(|| {
                Device::of(device)?
                    .buffer_sizes
                    .write()
                    .insert(*buffer, info.size)
            });
        }
        result
    }
}

pub unsafe extern "system" fn destroy_buffer(
    device: vk::Device,
    buffer: Buffer,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the call is valid.
    unsafe {
        guard::attempt(|| Device::of(device)?.buffer_sizes.write().remove(&buffer));
        (Next::of(device).core.fp_v1_0().destroy_buffer)(device, buffer, allocator);
    }
}
