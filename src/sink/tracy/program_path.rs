//! Tracy sends only files that are older than the program, which it finds with `stat(argv[0])`. On
//! Linux that fails for a program started through `PATH`, and no source reaches a remote viewer.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::{CStr, OsStr, c_char};
    use std::os::unix::ffi::OsStrExt;

    unsafe extern "C" {
        static mut program_invocation_name: *const c_char;
    }

    /// Runs before Tracy's own initialisers, whose priorities start at 101.
    #[cfg(feature = "resolve-program-path")]
    #[used]
    // SAFETY: the section holds pointers to C functions, and this one needs no Rust runtime.
    #[unsafe(link_section = ".init_array.00099")]
    static RESOLVE: extern "C" fn() = {
        extern "C" fn resolve() {
            let path = rustix::param::linux_execfn();
            if !path.is_empty() {
                // SAFETY: nothing else runs this early, and the kernel's string lives for ever.
                unsafe { program_invocation_name = path.as_ptr() };
            }
        }
        resolve
    };

    pub(super) fn is_started_through_path() -> bool {
        // SAFETY: glibc points this at a C string before `main`, and it is not written afterwards.
        let name = unsafe { CStr::from_ptr(program_invocation_name) }.to_bytes();
        !name.contains(&b'/') && !std::path::Path::new(OsStr::from_bytes(name)).exists()
    }
}

/// Whether Tracy cannot find the program, and so will refuse to send any source.
pub(super) fn is_unknown_to_tracy() -> bool {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    return glibc::is_started_through_path();
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    false
}
