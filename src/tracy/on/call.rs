//! A quicker way to call the few Tracy functions that every launch goes through.

/// The function, which will be called through a register. The compiler would call it through the
/// address table in memory, which on Zen 3 costs a hundredth of a zone more.
macro_rules! in_register {
    ($function:path, fn($($argument:tt),*) $(-> $result:ty)?) => {{
        #[allow(unused_mut)]
        let mut function: unsafe extern "C" fn($($argument),*) $(-> $result)? = $function;
        #[cfg(target_arch = "x86_64")]
        #[allow(clippy::pointers_in_nomem_asm_block)]
        // SAFETY: there is no instruction, so the register keeps its value.
        unsafe {
            std::arch::asm!("/* {} */", inout(reg) function, options(pure, nomem, nostack, preserves_flags));
        }
        function
    }};
}

pub(super) use in_register;
