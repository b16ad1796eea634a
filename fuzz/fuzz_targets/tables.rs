//! IREE's GPU tables, as read for profiling and for launching.
#![no_main]

use kernelscope::executable::{Executable, Pipeline};
use kernelscope_fuzz::check;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(executable) = Executable::parse(bytes) {
        check(&executable);
    }
    for ordinal in 0..2 {
        if let Ok(pipeline) = Pipeline::parse(bytes, ordinal) {
            assert!(!pipeline.code().is_empty() && !pipeline.entry_point().is_empty());
        }
    }
});
