//! PTX and its demangling. What follows its NUL is attached, to fuzz the search for definitions.
#![no_main]

use kernelscope::executable::Executable;
use kernelscope_fuzz::check;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(executable) = Executable::parse(bytes) {
        check(&executable);
        if let Some(end) = bytes.iter().position(|&byte| byte == 0) {
            let path = ["a.cu", "a.rs", "a.wgsl", "a.py"][bytes.len() % 4];
            check(&executable.with_source(path, &bytes[end + 1..]));
        }
    }
});
