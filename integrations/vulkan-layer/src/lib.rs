//! The Vulkan layer behind `kernelscope record`. It gives each compute dispatch of any program a
//! device zone, through kernelscope's public API.
//!
//! This package serves the `kernelscope` command of the same version, and has no stable interface.
//!
//! A layer is a shared object that the Vulkan loader puts between a program and its driver. The
//! loader calls [`negotiate`], and from then on `hooks` sees the calls that matter for timing. Each
//! hook passes its call on through `next`, and tells `state` what happened:
//!
//! ```text
//! create a pipeline    state::shaders   keeps its code, for `naming`
//! record a dispatch    state::commands  puts a timestamp on either side
//! submit               state::queue     replays labels, and adds a fence of the layer's own
//! wait, or exit        state::queue     reads the timestamps behind each fence that has signalled
//! ```
//!
//! All of that runs under `guard`, so that after a panic, or the exit, hooks only pass calls on.
#![cfg(target_os = "linux")]
#![expect(
    clippy::unit_arg,
    reason = "guarded work is `Some(work())`, so that it can use `?`"
)]

mod catalogue;
mod collector;
mod exchange;
mod guard;
mod hooks;
mod loader;
mod naming;
mod next;
mod program_name;
mod session;
mod state;

pub use catalogue::Catalogue;
pub use exchange::{Exchange, Mark, Settings};
pub use hooks::negotiate;
pub use loader::Negotiation;
