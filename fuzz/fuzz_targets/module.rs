//! The `.vmfb` container and its zip.
#![no_main]

use kernelscope::executable::Module;
use kernelscope_fuzz::check;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(executable) = Module::parse(bytes).and_then(Module::into_executable) {
        check(&executable);
    }
});
