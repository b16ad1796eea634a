//! Gives the program its name back.
//!
//! The command is built with kernelscope's `resolve-program-path`, and so is the layer. That replaces
//! the name that glibc puts before error messages with the program's path, which only Tracy needs.

#[cfg(target_env = "gnu")]
mod glibc {
    use std::ffi::c_char;
    use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

    unsafe extern "C" {
        safe static program_invocation_name: AtomicPtr<c_char>;
    }

    static ORIGINAL: AtomicPtr<c_char> = AtomicPtr::new(std::ptr::null_mut());

    /// Runs just before the initialiser of `resolve-program-path`.
    #[used]
    // SAFETY: the section holds pointers to C functions, and this one needs no Rust runtime.
    #[unsafe(link_section = ".init_array.00098")]
    static SAVE: extern "C" fn() = {
        extern "C" fn save() {
            ORIGINAL.store(program_invocation_name.load(Relaxed), Relaxed);
        }
        save
    };

    pub fn restore() {
        let original = ORIGINAL.swap(std::ptr::null_mut(), Relaxed);
        if !original.is_null() {
            program_invocation_name.store(original, Relaxed);
        }
    }
}

pub fn restore() {
    #[cfg(target_env = "gnu")]
    glibc::restore();
}
