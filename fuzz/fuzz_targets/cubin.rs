//! NVIDIA's cubins, fatbins with their compressed images, and archives of objects that hold them.
#![no_main]

use kernelscope::executable::Executable;
use kernelscope_fuzz::check;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let is_cubin = bytes.starts_with(b"\x7fELF") && bytes.get(18) == Some(&190);
    if (is_cubin || bytes.starts_with(b"\x50\xed\x55\xba") || bytes.starts_with(b"!<arch>\n"))
        && let Ok(executable) = Executable::parse(bytes)
    {
        check(&executable);
    }
});
