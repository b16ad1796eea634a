//! What kernels expect of the processor: its feature bits, and denormals flushed to zero.

/// The processor data of the environment. IREE's micro-kernels choose their code by word 0; zero
/// selects the generic code.
pub fn data() -> [u64; 8] {
    [feature_bits(), 0, 0, 0, 0, 0, 0, 0]
}

#[cfg(target_arch = "x86_64")]
fn feature_bits() -> u64 {
    macro_rules! bits {
        ($($feature:tt: $bit:literal),*) => {
            0 $(| u64::from(std::arch::is_x86_feature_detected!($feature)) << $bit)*
        };
    }
    bits!(
        "sse3": 0, "ssse3": 1, "sse4.1": 2, "sse4.2": 3, "sse4a": 4,
        "avx": 10, "fma": 11, "f16c": 14, "avx2": 15,
        "avx512f": 20, "avx512cd": 21, "avx512vl": 22, "avx512dq": 23, "avx512bw": 24,
        "avx512ifma": 25, "avx512vbmi": 26, "avx512vpopcntdq": 27, "avx512vnni": 28,
        "avx512vbmi2": 29, "avx512bitalg": 30, "avx512bf16": 31, "avx512fp16": 32
    )
}

#[cfg(not(target_arch = "x86_64"))]
fn feature_bits() -> u64 {
    0
}

/// Runs `kernels` with denormals flushed to zero, as IREE does. Without that a kernel can be many
/// times slower than it is in IREE, and round differently.
///
/// # Safety
///
/// `kernels` neither unwinds nor does floating-point arithmetic in Rust, which assumes the default
/// mode.
#[inline]
pub unsafe fn flushing_denormals<R>(kernels: impl FnOnce() -> R) -> R {
    let saved = control::read();
    // SAFETY: only the flush bits change, and the caller runs no Rust arithmetic under them.
    unsafe { control::write(saved | control::FLUSH) };
    let result = kernels();
    // SAFETY: this is the mode that the thread had.
    unsafe { control::write(saved) };
    result
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    /// MXCSR's flush-to-zero and denormals-are-zero bits.
    pub const FLUSH: u32 = 1 << 15 | 1 << 6;

    #[inline]
    pub fn read() -> u32 {
        let mut value = 0;
        // SAFETY: stores four bytes to `value`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack)) };
        value
    }

    #[inline]
    pub unsafe fn write(value: u32) {
        // SAFETY: loads four bytes from `value`. The caller answers for the mode.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    /// FPCR's flush-to-zero bit.
    pub const FLUSH: u64 = 1 << 24;

    #[inline]
    pub fn read() -> u64 {
        let value;
        // SAFETY: reads a register that user code may read.
        unsafe { asm!("mrs {}, fpcr", out(reg) value, options(nostack)) };
        value
    }

    #[inline]
    pub unsafe fn write(value: u64) {
        // SAFETY: the caller answers for the mode.
        unsafe { asm!("msr fpcr, {}", in(reg) value, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod control {
    pub const FLUSH: u32 = 0;

    pub fn read() -> u32 {
        0
    }

    pub unsafe fn write(_: u32) {}
}
