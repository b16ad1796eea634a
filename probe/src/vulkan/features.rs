//! Enables what the layer needs on a device, without writing to anything that the program gave it.

use std::ffi::{CStr, c_char, c_void};

use ash::ext;
use ash::vk::{self, TaggedStructure};

use super::loader;
use super::next::{CALIBRATION, NextInstance};

/// Room for any one structure of a device's chain. The largest of Vulkan 1.4 has 240 bytes.
type Room = [u64; 128];

/// What has been enabled.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub calibrated_timestamps: bool,
    pub host_query_reset: bool,
    pub pipeline_statistics: bool,
}

/// Gives `create` a copy of `info` that also enables what the layer can use.
///
/// # Safety
///
/// `info` is valid for `physical`, which belongs to `instance`.
pub unsafe fn with_abilities(
    instance: &NextInstance,
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    counts_invocations: bool,
    create: impl FnOnce(&vk::DeviceCreateInfo) -> vk::Result,
) -> (vk::Result, Abilities) {
    let (mut info, mut abilities) = (*info, Abilities::default());
    // SAFETY: the physical device is the instance's, and the arrays and the chain of `info` are valid.
    // Each of our own structures outlives the call of `create`.
    unsafe {
        let mut chain = Chain::new(info.p_next);
        let mut extensions = Extensions::new(instance, physical, &info);

        let form = CALIBRATION.iter().position(|name| extensions.offers(name));
        abilities.calibrated_timestamps = form.is_some_and(|form| {
            let is_enabled = CALIBRATION.iter().any(|name| extensions.lists(name));
            instance.can_read_clock(physical, form)
                && (is_enabled || extensions.enable(CALIBRATION[form]))
        });

        let mut lacks_host_reset = false;
        if instance.version_of(physical) >= vk::API_VERSION_1_2
            || (instance.has_properties2 && extensions.enable(ext::host_query_reset::NAME))
        {
            abilities.host_query_reset = chain
                .enable(|it: &mut vk::PhysicalDeviceVulkan12Features| &mut it.host_query_reset)
                .or_else(|| {
                    chain.enable(|it: &mut vk::PhysicalDeviceHostQueryResetFeatures| {
                        &mut it.host_query_reset
                    })
                })
                .unwrap_or_else(|| {
                    lacks_host_reset = true;
                    true
                });
        }

        let features = info.p_enabled_features.as_ref().copied();
        let features = features.unwrap_or_default().pipeline_statistics_query(true);
        let offered = instance.core.get_physical_device_features(physical);
        if counts_invocations && offered.pipeline_statistics_query == vk::TRUE {
            abilities.pipeline_statistics = chain
                .enable(|it: &mut vk::PhysicalDeviceFeatures2| {
                    &mut it.features.pipeline_statistics_query
                })
                .unwrap_or_else(|| {
                    info.p_enabled_features = &features;
                    true
                });
        }

        let mut host_reset =
            vk::PhysicalDeviceHostQueryResetFeatures::default().host_query_reset(true);
        info.p_next = chain.first;
        if lacks_host_reset {
            info = info.push_next(&mut host_reset);
        }
        (
            create(&info.enabled_extension_names(&extensions.enabled)),
            abilities,
        )
    }
}

struct Extensions {
    offered: Vec<vk::ExtensionProperties>,
    /// Each is a C string.
    enabled: Vec<*const c_char>,
}

impl Extensions {
    /// # Safety
    ///
    /// `physical` belongs to `instance`, and the names of `info` outlive the result.
    unsafe fn new(
        instance: &NextInstance,
        physical: vk::PhysicalDevice,
        info: &vk::DeviceCreateInfo,
    ) -> Self {
        // SAFETY: the physical device is the instance's, and `info` has that many names.
        unsafe {
            let offered = instance
                .core
                .enumerate_device_extension_properties(physical);
            let enabled = loader::array(
                info.pp_enabled_extension_names,
                info.enabled_extension_count,
            );
            Self {
                offered: offered.unwrap_or_default(),
                enabled: enabled.to_vec(),
            }
        }
    }

    fn offers(&self, name: &CStr) -> bool {
        (self.offered.iter()).any(|each| each.extension_name_as_c_str() == Ok(name))
    }

    fn lists(&self, name: &CStr) -> bool {
        // SAFETY: each of the names is a C string.
        unsafe { loader::lists(&self.enabled, name) }
    }

    /// Says whether the device has it.
    fn enable(&mut self, name: &'static CStr) -> bool {
        if self.offers(name) && !self.lists(name) {
            self.enabled.push(name.as_ptr());
        }
        self.offers(name)
    }
}

/// A `pNext` chain, of which as much is copied as must be changed. The program's own structures may
/// lie in read-only memory, or be in use on another thread.
struct Chain {
    first: *const c_void,
    /// The structures from the first on, each linked to the next. The last leads back to the program's.
    copies: Vec<*mut Room>,
}

impl Chain {
    /// # Safety
    ///
    /// `first` is null or a valid chain, which outlives the result.
    unsafe fn new(first: *const c_void) -> Self {
        let copies = Vec::new();
        Self { first, copies }
    }

    /// Turns on a feature in the chain's structure of the type `T`, and says whether that worked.
    /// `None` means that the chain has no such structure.
    fn enable<T: TaggedStructure + Copy>(
        &mut self,
        feature: impl Fn(&mut T) -> &mut vk::Bool32,
    ) -> Option<bool> {
        // SAFETY: the chain is valid, and only structures that have been copied are written to.
        unsafe {
            if *feature(&mut loader::find::<T>(self.first)?.read()) == vk::TRUE {
                return Some(true);
            }
            loop {
                let found = loader::find::<T>(self.first)?;
                if self.copies.contains(&found.cast()) {
                    *feature(&mut *found) = vk::TRUE;
                    return Some(true);
                }
                let link = match self.copies.last() {
                    Some(last) => &raw mut (*last.cast::<vk::BaseInStructure>()).p_next,
                    None => (&raw mut self.first).cast(),
                };
                let Some(copy) = copy_of(link.read().cast()) else {
                    return Some(false);
                };
                self.copies.push(Box::into_raw(copy));
                link.write(self.copies[self.copies.len() - 1].cast());
            }
        }
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        for &copy in &self.copies {
            // SAFETY: each came from a box, and the chain is no longer used.
            drop(unsafe { Box::from_raw(copy) });
        }
    }
}

/// Copies a structure whose size is not known, since it may be newer than the probe.
///
/// The kernel does the reading, which then ends without harm where the process's memory does.
fn copy_of(structure: *const u8) -> Option<Box<Room>> {
    const PAGE: usize = 4096;
    let mut room: Box<Room> = Box::new([0; _]);
    let piece = |start: *const u8, iov_len| libc::iovec {
        iov_base: start.cast_mut().cast(),
        iov_len,
    };
    let length = size_of::<Room>();
    let in_page = length.min(PAGE - structure.addr() % PAGE);
    let from = [
        piece(structure, in_page),
        piece(structure.wrapping_add(in_page), length - in_page),
    ];
    let into = piece(room.as_mut_ptr().cast(), length);
    // SAFETY: only `room` is written to, and within its length.
    let read = unsafe { libc::process_vm_readv(libc::getpid(), &into, 1, from.as_ptr(), 2, 0) };
    (read >= in_page as isize).then_some(room)
}
