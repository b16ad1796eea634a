//! The NVTX side: it keeps the ranges that each thread has pushed.
//!
//! Every library in a process has its own copy of NVTX, and calls [`initialise`] at its
//! first use of it. That may be before `cuInit`, or in a process that never uses CUDA.

mod ranges;
mod running_numbers;

use std::borrow::Cow;
use std::ffi::{c_char, c_int, c_uint, c_void};

use libc::wchar_t;
use xxhash_rust::xxh3::xxh3_64;

pub(super) use self::ranges::{open_ranges, ranges_older_than};
use super::text::{c_text, wide_text};
use crate::guard;

/// The id of the table through which NVTX gives out its slots.
const CALLBACKS: u32 = 1;
/// The ids of its two sets of slots.
const CORE: c_int = 1;
const DOMAINS: c_int = 5;

/// What a push or a pop returns to a program that runs alone.
const NOT_TRACKED: c_int = -2;

/// A hash of the domain's name, so that all libraries agree on it. The default domain is 0.
type Domain = u64;

/// NVTX's function that gives one of its tables by its id.
pub type GetTable = unsafe extern "C" fn(u32) -> *const c_void;

#[repr(C)]
struct Callbacks {
    size: usize,
    /// Gives an array of pointers to slots, and its length.
    get_slots: unsafe extern "C" fn(c_int, &mut *const *mut *const (), &mut c_uint) -> c_int,
}

/// NVTX's `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    _version: u16,
    size: u16,
    _category_colour_and_payload: [u32; 7],
    message_type: c_int,
    message: *const c_void,
}

/// `InitializeInjectionNvtx2`, which NVTX calls in the library that `NVTX_INJECTION64_PATH` names.
///
/// # Safety
///
/// `get_table` must be the argument that NVTX gave.
pub unsafe fn initialise(get_table: GetTable) -> c_int {
    let hooks = [
        (CORE, 4, start as *const ()),
        (CORE, 5, start as _),
        (CORE, 6, start as _),
        (CORE, 8, push_attributes as _),
        (CORE, 9, push_text as _),
        (CORE, 10, push_wide as _),
        (CORE, 11, pop as _),
        (DOMAINS, 2, start as _),
        (DOMAINS, 4, push_in_domain as _),
        (DOMAINS, 5, pop_in_domain as _),
        (DOMAINS, 10, register_text as _),
        (DOMAINS, 11, register_wide as _),
        (DOMAINS, 12, domain_of_text as _),
        (DOMAINS, 13, domain_of_wide as _),
    ];
    // SAFETY: the table of that id has this layout. Each array holds `count` pointers that are null or
    // lead to a slot, and each hook has the signature of its slot, or leaves its arguments out.
    unsafe {
        let Some(callbacks) = get_table(CALLBACKS).cast::<Callbacks>().as_ref() else {
            return 0;
        };
        for (set, index, hook) in hooks {
            let (mut slots, mut count) = (std::ptr::null(), 0);
            if (callbacks.get_slots)(set, &mut slots, &mut count) != 0
                && index < count
                && let Some(slot) = slots.add(index as usize).read().as_mut()
            {
                *slot = hook;
            }
        }
    }
    1
}

/// It gives the id that a program gets when it runs alone.
extern "C" fn start() -> u64 {
    guard::attempt(ranges::count_started);
    0
}

unsafe extern "C" fn push_text(name: *const c_char) -> c_int {
    // SAFETY: NVTX's caller gives a C string.
    push(0, &unsafe { c_text(name) })
}

unsafe extern "C" fn push_wide(name: *const wchar_t) -> c_int {
    // SAFETY: NVTX's caller gives a wide string.
    push(0, &unsafe { wide_text(name) })
}

unsafe extern "C" fn push_attributes(attributes: *const Attributes) -> c_int {
    // SAFETY: NVTX's caller gives its attributes.
    push(0, &unsafe { message(attributes) })
}

unsafe extern "C" fn push_in_domain(domain: Domain, attributes: *const Attributes) -> c_int {
    // SAFETY: NVTX's caller gives its attributes.
    push(domain, &unsafe { message(attributes) })
}

fn push(domain: Domain, name: &str) -> c_int {
    guard::attempt(|| ranges::push(domain, name));
    NOT_TRACKED
}

extern "C" fn pop() -> c_int {
    pop_in_domain(0)
}

extern "C" fn pop_in_domain(domain: Domain) -> c_int {
    guard::attempt(|| ranges::pop(domain));
    NOT_TRACKED
}

/// NVTX has no call that gives a registered string up, so its handle is a copy that lives for ever.
unsafe extern "C" fn register_text(_: Domain, text: *const c_char) -> *const String {
    // SAFETY: NVTX's caller gives a C string.
    Box::into_raw(Box::new(unsafe { c_text(text) }.into_owned()))
}

unsafe extern "C" fn register_wide(_: Domain, text: *const wchar_t) -> *const String {
    // SAFETY: NVTX's caller gives a wide string.
    Box::into_raw(Box::new(unsafe { wide_text(text) }))
}

unsafe extern "C" fn domain_of_text(name: *const c_char) -> Domain {
    // SAFETY: NVTX's caller gives a C string.
    xxh3_64(unsafe { c_text(name) }.as_bytes())
}

unsafe extern "C" fn domain_of_wide(name: *const wchar_t) -> Domain {
    // SAFETY: NVTX's caller gives a wide string.
    xxh3_64(unsafe { wide_text(name) }.as_bytes())
}

/// # Safety
///
/// `attributes` must be null, or be filled in as NVTX asks and outlive the result.
unsafe fn message<'a>(attributes: *const Attributes) -> Cow<'a, str> {
    // SAFETY: the size says whether the message is there, and the type what it points at. A registered
    // string is one of ours, or null.
    unsafe {
        if attributes.is_null() || usize::from((*attributes).size) < size_of::<Attributes>() {
            return Cow::default();
        }
        let message = (*attributes).message;
        match (*attributes).message_type {
            1 => c_text(message.cast()),
            2 => wide_text(message.cast()).into(),
            3 => message
                .cast::<String>()
                .as_ref()
                .map(Cow::from)
                .unwrap_or_default(),
            _ => Cow::default(),
        }
    }
}
