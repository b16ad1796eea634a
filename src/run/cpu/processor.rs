//! What kernels expect of the processor: its feature bits, and denormals flushed to zero.

use super::abi::{DispatchState, Environment, KernelFn, WorkgroupState};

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

/// Runs one workgroup with denormals flushed to zero, as IREE does. Without that a kernel can be many
/// times slower than it is in IREE, and round differently.
///
/// Rust code may only run in the default floating-point mode. So one block of assembly sets the
/// mode, calls the kernel and restores the mode.
///
/// # Safety
///
/// The arguments are valid for `kernel`, which does not unwind.
#[inline]
pub unsafe fn call_flushing_denormals(
    kernel: KernelFn,
    environment: &Environment,
    dispatch: &DispatchState,
    workgroup: &WorkgroupState,
) -> i32 {
    let code;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this is a call by the C convention, which preserves r12. That points at two words: the
    // thread's MXCSR, and the same with the flush-to-zero and denormals-are-zero bits.
    unsafe {
        let mut modes = [0_u32; 2];
        std::arch::asm!(
            "stmxcsr [r12]",
            "mov eax, [r12]",
            "or eax, {flush}",
            "mov [r12 + 4], eax",
            "ldmxcsr [r12 + 4]",
            "call r11",
            "ldmxcsr [r12]",
            flush = const 1 << 15 | 1 << 6,
            in("r11") kernel,
            in("r12") &raw mut modes,
            in("rdi") environment,
            in("rsi") dispatch,
            in("rdx") workgroup,
            out("eax") code,
            clobber_abi("C"),
        );
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: this is a call by the C convention, which preserves x20. That holds the thread's FPCR,
    // in which bit 24 flushes to zero.
    unsafe {
        std::arch::asm!(
            "mrs x20, fpcr",
            "orr x9, x20, #0x1000000",
            "msr fpcr, x9",
            "blr x10",
            "msr fpcr, x20",
            in("x10") kernel,
            in("x0") environment,
            in("x1") dispatch,
            in("x2") workgroup,
            lateout("w0") code,
            out("x20") _,
            clobber_abi("C"),
        );
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    // SAFETY: by this function's contract.
    unsafe {
        code = kernel(environment, dispatch, workgroup);
    }
    code
}
