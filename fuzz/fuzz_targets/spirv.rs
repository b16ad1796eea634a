//! SPIR-V, and the search for entry points in its embedded text.
#![no_main]

use kernelscope::executable::Executable;
use kernelscope_fuzz::check;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if matches!(bytes, [3, 2, 0x23, 7, ..] | [7, 0x23, 2, 3, ..])
        && let Ok(executable) = Executable::parse(bytes)
    {
        check(&executable);
    }
});
