//! Device memory. Work takes effect when it is queued, so copies need no ordering of their own.

use crate::state::*;

const LARGEST: usize = 1 << 31;

impl Memory {
    /// The bytes at a device address, if one allocation holds them all.
    pub fn get(&mut self, address: u64, length: usize) -> Result<&mut [u8]> {
        let found = self.blocks.range_mut(..=address).next_back();
        found
            .and_then(|(start, block)| {
                block
                    .get_mut((address - start) as usize..)?
                    .get_mut(..length)
            })
            .ok_or(INVALID_VALUE)
    }

    fn allocate(&mut self, length: usize) -> Result<u64> {
        require(length <= LARGEST, OUT_OF_MEMORY)?;
        require(length > 0, INVALID_VALUE)?;
        let address = (1 << 40) + self.used;
        self.used += length.next_multiple_of(256) as u64 + 256;
        // Fresh device memory is not zeroed.
        self.blocks.insert(address, vec![0xCD; length]);
        Ok(address)
    }

    fn free(&mut self, address: u64) -> Result {
        self.blocks.remove(&address).map(drop).ok_or(INVALID_VALUE)
    }
}

impl Driver {
    fn for_memory(&mut self, stream: usize) -> Result<usize> {
        let key = self.usable(stream)?;
        let capturing = self.stream(key).capture.is_some();
        assert!(!capturing, "the stand-in captures only kernels");
        Ok(key)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<u64>, length: usize) -> Code {
    call("cuMemAlloc", |driver| {
        driver.context()?;
        driver.potentially_unsafe()?;
        put(address, driver.memory.allocate(length)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocAsync(address: Out<u64>, length: usize, stream: usize) -> Code {
    call("cuMemAllocAsync", |driver| {
        driver.for_memory(stream)?;
        put(address, driver.memory.allocate(length)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> Code {
    call("cuMemFree", |driver| {
        driver.context()?;
        driver.potentially_unsafe()?;
        driver.memory.free(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeAsync(address: u64, stream: usize) -> Code {
    call("cuMemFreeAsync", |driver| {
        driver.for_memory(stream)?;
        driver.memory.free(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(address: u64, value: u8, length: usize, stream: usize) -> Code {
    call("cuMemsetD8Async", |driver| {
        driver.for_memory(stream)?;
        driver
            .memory
            .get(address, length)
            .map(|bytes| bytes.fill(value))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoDAsync_v2(
    to: u64,
    from: *const u8,
    length: usize,
    stream: usize,
) -> Code {
    call("cuMemcpyHtoDAsync", |driver| {
        driver.for_memory(stream)?;
        let to = driver.memory.get(to, length)?.as_mut_ptr();
        // SAFETY: both sides hold `length` bytes, and the caller cannot reach ours.
        unsafe { to.copy_from_nonoverlapping(from, length) };
        Ok(())
    })
}

/// A copy to pageable host memory returns only once it is done.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoHAsync_v2(
    to: *mut u8,
    from: u64,
    length: usize,
    stream: usize,
) -> Code {
    wait("cuMemcpyDtoHAsync", |driver| {
        let key = driver.for_memory(stream)?;
        let from = driver.memory.get(from, length)?.as_ptr();
        // SAFETY: both sides hold `length` bytes, and the caller cannot reach ours.
        unsafe { to.copy_from_nonoverlapping(from, length) };
        Ok(driver.enqueue(key, 0))
    })
}
