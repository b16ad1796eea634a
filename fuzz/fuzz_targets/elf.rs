//! IREE's CPU libraries.
#![no_main]

use kernelscope::executable::Executable;
use kernelscope_fuzz::check;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"\x7fELF")
        && let Ok(executable) = Executable::parse(bytes)
    {
        check(&executable);
    }
});
