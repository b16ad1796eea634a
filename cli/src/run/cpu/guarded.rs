//! A buffer between pages that fault.

use std::io;
use std::ops::Range;

const ALIGNMENT: usize = 64;
/// Address space only. It is wide so that a strided access does not step over it.
const GUARD_BYTES: usize = 64 << 20;

/// Laid out as: guard, padding, data, under 64 bytes of padding, guard.
pub struct GuardedBuffer {
    mapping: *mut u8,
    /// The size of the accessible pages.
    pages: usize,
    /// Where the data is in those pages.
    data: Range<usize>,
}

impl GuardedBuffer {
    pub fn new(bytes: usize) -> io::Result<Self> {
        // SAFETY: `sysconf` has no preconditions.
        let pages = bytes.next_multiple_of(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);
        let start = pages - bytes.next_multiple_of(ALIGNMENT);
        let (size, flags) = (
            pages + 2 * GUARD_BYTES,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        );
        // SAFETY: a new anonymous mapping, at an address that the kernel chooses.
        let mapping =
            unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) };
        if mapping == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let buffer = Self {
            mapping: mapping.cast(),
            pages,
            data: start..start + bytes,
        };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: these pages lie inside the mapping.
        match unsafe { libc::mprotect(buffer.first_page().cast(), pages, access) } {
            0 => Ok(buffer),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Stores `data`, with `padding` on both sides of it.
    pub fn reset(&mut self, data: &[u8], padding: u8) {
        let Range { start, end } = self.data;
        let pages = self.pages_mut();
        pages[..start].fill(padding);
        pages[start..end].copy_from_slice(data);
        pages[end..].fill(padding);
    }

    pub fn data(&self) -> &[u8] {
        &self.pages()[self.data.clone()]
    }

    pub fn data_mut(&mut self) -> &mut [u8] {
        let data = self.data.clone();
        &mut self.pages_mut()[data]
    }

    /// Whether there is padding between the data's end and the guard.
    pub fn is_padded(&self) -> bool {
        self.data.end < self.pages
    }

    pub fn is_padded_with(&self, padding: u8) -> bool {
        let before = &self.pages()[..self.data.start];
        let after = &self.pages()[self.data.end..];
        before.iter().chain(after).all(|&byte| byte == padding)
    }

    /// The addresses of the whole mapping, guards included.
    pub fn addresses(&self) -> Range<usize> {
        self.mapping.addr()..self.mapping.addr() + self.pages + 2 * GUARD_BYTES
    }

    fn first_page(&self) -> *mut u8 {
        self.mapping.wrapping_add(GUARD_BYTES)
    }

    fn pages(&self) -> &[u8] {
        // SAFETY: `new` made these pages accessible, and `self` owns them.
        unsafe { std::slice::from_raw_parts(self.first_page(), self.pages) }
    }

    fn pages_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `pages`, and `self` is borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(self.first_page(), self.pages) }
    }
}

impl Drop for GuardedBuffer {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no borrow of it is left.
        unsafe { libc::munmap(self.mapping.cast(), self.addresses().len()) };
    }
}
