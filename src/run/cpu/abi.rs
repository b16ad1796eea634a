//! The C structures that a library and its host exchange. The layouts are for 64-bit targets.

use std::ffi::{c_char, c_void};
use std::ops::RangeInclusive;

pub const VERSIONS: RangeInclusive<u32> = 3..=6;
pub const QUERY_SYMBOL: &[u8] = b"iree_hal_executable_library_query\0";
pub const MAX_CONSTANTS: usize = 64;
pub const MAX_BINDINGS: usize = 64;
pub const BINDING_ALIGNMENT: usize = 64;
pub const LOCAL_PAGE_BYTES: usize = 4096;
pub const FLAG_SEQUENTIAL: u64 = 1;
pub const FLAG_DYNAMIC_WORKGROUP_SIZE: u64 = 2;

pub type QueryFn = unsafe extern "C" fn(u32, *const Environment) -> *const Prefix;
pub type KernelFn =
    unsafe extern "C" fn(*const Environment, *const DispatchState, *const WorkgroupState) -> i32;

/// The signature of an imported function. It returns 0 for success.
///
/// The kernel and the function agree between them on what `parameters` points at. `context` is the
/// one given to [`Import::with_context`](super::Import::with_context). Like the kernel, it runs with
/// denormals flushed to zero. Rust's floating-point arithmetic assumes that they are not, so a
/// function in Rust must do none.
pub type ImportFn = unsafe extern "C" fn(
    parameters: *mut c_void,
    context: *mut c_void,
    reserved: *mut c_void,
) -> i32;

pub type ThunkFn = unsafe extern "C" fn(ImportFn, *mut c_void, *mut c_void, *mut c_void) -> i32;
pub type Strings = *const *const c_char;

#[repr(C)]
pub struct Header {
    pub version: u32,
    name: *const c_char,
    features: u32,
    pub sanitizer: u32,
}

/// The fields that every version's library starts with.
#[repr(C)]
pub struct Prefix {
    pub header: *const Header,
    pub import_count: u32,
    pub import_names: Strings,
    pub export_count: u32,
    pub functions: *const Option<KernelFn>,
    pub attributes: *const c_void,
}

#[repr(C)]
pub struct LibraryV3 {
    prefix: Prefix,
    pub names: Strings,
    tags_and_locations: [*const c_void; 2],
    pub constant_count: u32,
}

/// Also version 5.
#[repr(C)]
pub struct LibraryV4 {
    prefix: Prefix,
    pub names: Strings,
    tags_locations_and_stages: [*const c_void; 3],
    pub constant_count: u32,
}

#[repr(C)]
pub struct LibraryV6 {
    prefix: Prefix,
    /// Per export: an array of its parameters, or null.
    pub parameters: *const *const Parameter,
    occupancy: *const c_void,
    pub names: Strings,
    tags: Strings,
    /// One table for all exports, indexed by [`Parameter::name`].
    pub parameter_names: Strings,
    locations_and_stages: [*const c_void; 2],
    pub constant_count: u32,
}

/// Also version 4.
#[repr(C)]
pub struct AttributesV3 {
    pub local_pages: u16,
    reserved: u16,
}

#[repr(C)]
pub struct AttributesV5 {
    pub local_pages: u16,
    pub constant_count: u8,
    pub binding_count: u8,
    reserved: [u32; 17],
}

#[repr(C)]
pub struct AttributesV6 {
    pub flags: u64,
    pub local_pages: u16,
    pub constant_count: u8,
    pub binding_count: u8,
    pub size_x: u32,
    pub size_y: u32,
    pub size_z: u16,
    pub parameter_count: u16,
    reserved: [u64; 5],
}

#[repr(C)]
pub struct Parameter {
    pub kind: u8,
    pub size: u8,
    pub flags: u16,
    /// `u16::MAX` for a parameter without a name.
    pub name: u16,
    pub offset: u16,
}

#[repr(C, align(16))]
#[derive(Debug)]
pub struct Environment {
    pub constants: *const u32,
    pub import_thunk: Option<ThunkFn>,
    pub import_functions: *const Option<ImportFn>,
    pub import_contexts: *const *mut c_void,
    pub processor: [u64; 8],
}

#[repr(C, align(16))]
pub struct DispatchState {
    pub size_x: u32,
    pub size_y: u32,
    pub size_z: u16,
    pub constant_count: u16,
    pub count_x: u32,
    pub count_y: u32,
    pub count_z: u16,
    pub max_concurrency: u8,
    pub binding_count: u8,
    pub constants: *const u32,
    pub binding_pointers: *const *mut c_void,
    pub binding_lengths: *const usize,
}

#[repr(C, align(16))]
pub struct WorkgroupState {
    pub x: u32,
    pub y: u32,
    pub z: u16,
    pub reserved: u16,
    pub processor: u32,
    pub local_memory: *mut c_void,
    pub local_memory_bytes: u32,
}

const _: () = {
    use std::mem::offset_of;
    assert!(offset_of!(LibraryV3, constant_count) == 72);
    assert!(offset_of!(LibraryV4, constant_count) == 80);
    assert!(offset_of!(LibraryV6, constant_count) == 104);
    assert!(size_of::<AttributesV3>() == 4);
    assert!(size_of::<AttributesV5>() == 72);
    assert!(size_of::<AttributesV6>() == 64);
    assert!(size_of::<Parameter>() == 8);
    assert!(size_of::<Environment>() == 96);
    assert!(size_of::<DispatchState>() == 48);
    assert!(size_of::<WorkgroupState>() == 32);
};
