//! Measures a program's use of memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

/// The system's allocator, counting each thread's calls. Make it the `#[global_allocator]`.
#[derive(Debug)]
pub struct CountingAllocator;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// How often this thread allocates in `work`. Panics unless [`CountingAllocator`] is installed.
pub fn allocations_in(work: impl FnOnce()) -> u64 {
    let start = ALLOCATIONS.get();
    drop(std::hint::black_box(Box::new(0)));
    assert_eq!(
        ALLOCATIONS.get(),
        start + 1,
        "CountingAllocator is not the global allocator"
    );
    work();
    ALLOCATIONS.get() - start - 1
}

/// The most memory that this process has had resident, in bytes.
pub fn peak_memory() -> u64 {
    status_bytes("VmHWM:")
}

/// The memory that this process has resident now, in bytes.
pub fn resident_memory() -> u64 {
    status_bytes("VmRSS:")
}

fn status_bytes(key: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(key))
        .unwrap();
    value.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024
}
