//! Source text: as WGSL, and as Metal whose macros are expanded in the search for a kernel.
#![no_main]

use kernelscope::executable::{Executable, Export};
use kernelscope_fuzz::check;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(executable) = Executable::parse(bytes) {
        check(&executable);
    }
    let builder = Executable::builder().source("a.metal", bytes);
    check(&builder.export(Export::new("shift_u8")).build());
});
