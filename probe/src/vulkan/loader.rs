//! The loader's side of a layer: the structures of `vk_layer.h`, chains, and dispatch pointers.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use ash::vk::{self, Handle};
use parking_lot::RwLock;

use crate::record::clip;

/// `VkNegotiateLayerInterface`, in which the loader learns the layer's entry points.
#[derive(Debug)]
#[repr(C)]
pub struct Negotiation {
    s_type: u32,
    p_next: *mut c_void,
    pub(crate) version: u32,
    pub(crate) get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    pub(crate) get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
    pub(crate) get_physical_device_proc_addr: vk::PFN_vkVoidFunction,
}

/// Gives a queue or a command buffer the dispatch pointer of its device.
pub type SetLoaderData = unsafe extern "system" fn(vk::Device, *mut c_void) -> vk::Result;

/// `VkLayerInstanceLink` and `VkLayerDeviceLink`, which differ only in their last function.
#[repr(C)]
pub struct Link<F> {
    next: *mut c_void,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub other: F,
}

/// The start of `VkLayerInstanceCreateInfo` and `VkLayerDeviceCreateInfo`.
#[repr(C)]
struct CreateInfo {
    s_type: vk::StructureType,
    p_next: *const c_void,
    function: u32,
    value: *mut c_void,
}

const LINK_INFO: u32 = 0;
const LOADER_DATA_CALLBACK: u32 = 1;

/// The structures of one type in a `pNext` chain.
///
/// # Safety
///
/// `chain` is null or a valid chain, which outlives the iterator.
unsafe fn of_type<T>(
    chain: *const c_void,
    kind: vk::StructureType,
) -> impl Iterator<Item = *mut T> {
    // SAFETY: every structure of a chain begins with these fields.
    let header = |at: *const vk::BaseInStructure<'static>| unsafe { Some((at, *at.as_ref()?)) };
    std::iter::successors(header(chain.cast()), move |(_, base)| header(base.p_next))
        .filter(move |(_, base)| base.s_type == kind)
        .map(|(at, _)| at.cast_mut().cast())
}

/// # Safety
///
/// `chain` is null or a valid chain.
pub unsafe fn find<T: vk::TaggedStructure>(chain: *const c_void) -> Option<*mut T> {
    // SAFETY: the chain is valid, and the iterator does not outlive this call.
    unsafe { of_type(chain, T::STRUCTURE_TYPE) }.next()
}

/// # Safety
///
/// `chain` is null or a valid chain.
unsafe fn create_info(
    chain: *const c_void,
    kind: vk::StructureType,
    function: u32,
) -> Option<*mut CreateInfo> {
    // SAFETY: the chain is valid, and both of the loader's types begin as `CreateInfo` does.
    unsafe { of_type::<CreateInfo>(chain, kind).find(|&info| (*info).function == function) }
}

/// Takes this layer's link from the loader's list, and leaves the next one for the next layer.
///
/// # Safety
///
/// `chain` is that of a `vkCreateInstance` or `vkCreateDevice` from the loader, whose structures have
/// the type `kind`, and whose links end in an `F`.
pub unsafe fn take_link<F>(chain: *const c_void, kind: vk::StructureType) -> Option<Link<F>> {
    // SAFETY: the loader's structures are writable, for this very purpose.
    unsafe {
        let info = create_info(chain, kind, LINK_INFO)?;
        let link = std::ptr::read((*info).value.cast::<Link<F>>().as_ref()?);
        (*info).value = link.next;
        Some(link)
    }
}

/// # Safety
///
/// `chain` is that of a `vkCreateDevice` from the loader.
pub unsafe fn set_loader_data(chain: *const c_void) -> Option<SetLoaderData> {
    let kind = vk::StructureType::LOADER_DEVICE_CREATE_INFO;
    // SAFETY: with this function, the value is such a pointer.
    unsafe {
        let info = create_info(chain, kind, LOADER_DATA_CALLBACK)?;
        std::mem::transmute::<*mut c_void, Option<SetLoaderData>>((*info).value)
    }
}

/// An array as Vulkan passes it, whose pointer may be anything if it is empty.
///
/// # Safety
///
/// Unless it is null, `first` points at `count` values that outlive the result.
pub unsafe fn array<'a, T>(first: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: `first` is not null, and so points at `count` values.
        Ok(count) if count > 0 && !first.is_null() => unsafe {
            std::slice::from_raw_parts(first, count)
        },
        _ => &[],
    }
}

/// # Safety
///
/// `text` is null or a C string that outlives the result.
pub unsafe fn text<'a>(text: *const c_char) -> std::borrow::Cow<'a, str> {
    match text.is_null() {
        true => "".into(),
        // SAFETY: `text` is not null, and so is a C string.
        false => unsafe { CStr::from_ptr(text) }.to_string_lossy(),
    }
}

/// A label's name, as long as a record may hold it.
///
/// # Safety
///
/// `name` is null or a C string.
pub unsafe fn name_from(name: *const c_char) -> Arc<str> {
    // SAFETY: it is null or a C string, and is copied at once.
    clip(&unsafe { text(name) }).into()
}

/// # Safety
///
/// `names` are C strings.
pub unsafe fn lists(names: &[*const c_char], wanted: &CStr) -> bool {
    // SAFETY: each name is a C string.
    let is_wanted = |&name| unsafe { CStr::from_ptr(name) } == wanted;
    names.iter().any(is_wanted)
}

/// The loader's dispatch pointer, which an instance shares with its physical devices, and a device
/// with its queues and command buffers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(usize);

impl Key {
    /// # Safety
    ///
    /// `handle` is a live dispatchable object.
    pub unsafe fn of(handle: impl Handle) -> Self {
        // SAFETY: such an object begins with its dispatch pointer.
        Self(unsafe { *(handle.as_raw() as *const usize) })
    }
}

/// A value for each instance, or for each device.
pub struct Registry<T>(RwLock<BTreeMap<Key, Arc<T>>>);

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    pub fn insert(&self, key: Key, value: Arc<T>) {
        self.0.write().insert(key, value);
    }

    pub fn get(&self, key: Key) -> Option<Arc<T>> {
        self.0.read().get(&key).cloned()
    }

    pub fn remove(&self, key: Key) -> Option<Arc<T>> {
        self.0.write().remove(&key)
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.0.read().values().cloned().collect()
    }
}
