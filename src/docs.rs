//! Has `cargo test` compile the Rust code in the README and in `docs/`. `scripts/lint` checks that
//! no page with such code is left out.

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("../docs/cuda.md")]
mod cuda {}

#[doc = include_str!("../docs/integrating.md")]
mod integrating {}

#[doc = include_str!("../docs/sources.md")]
mod sources {}

#[doc = include_str!("../docs/vulkan.md")]
mod vulkan {}

#[doc = include_str!("../docs/statistics.md")]
mod statistics {}
