//! The strings that CUPTI and NVTX hand over.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

use libc::wchar_t;

/// # Safety
///
/// `string` must be null, or end in NUL and stay as it is for `'a`.
pub(super) unsafe fn c_text<'a>(string: *const c_char) -> Cow<'a, str> {
    match string.is_null() {
        true => Cow::Borrowed(""),
        // SAFETY: it is not null, so it ends in NUL and lives long enough.
        false => unsafe { CStr::from_ptr(string) }.to_string_lossy(),
    }
}

/// # Safety
///
/// `string` must be null, or end in a zero.
pub(super) unsafe fn wide_text(string: *const wchar_t) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: `wcslen` counts the characters before the zero, and each has 32 bits on Linux.
    let units = unsafe { std::slice::from_raw_parts(string.cast::<u32>(), libc::wcslen(string)) };
    let character = |&unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER);
    units.iter().map(character).collect()
}
