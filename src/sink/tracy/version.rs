//! Names the cure for a `tracy-client-sys` that is too old.
//!
//! A requirement in `Cargo.toml` could not: cargo would keep the old version for `tracy-client`, and
//! add a newer one beside it.

/// Tracy has had this constant since 0.14. It is not zero there, and the import below shadows this one.
#[allow(dead_code, non_upper_case_globals)]
const TracyMessageSeverity_TracyMessageSeverityInfo: u32 = 0;

const _: () = {
    use tracy_client::sys::*;
    assert!(
        TracyMessageSeverity_TracyMessageSeverityInfo != 0,
        "kernelscope needs tracy-client-sys 0.29 or later. Run: \
         cargo update tracy-client --precise 0.18.5 && cargo update tracy-client-sys --precise 0.29.0"
    );
};
