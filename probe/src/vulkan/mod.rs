//! The Vulkan side of the probe, which is a *layer*: the loader puts it between a program and its driver.
//!
//! The loader calls [`negotiate`], and from then on `hooks` sees the calls that matter for timing. Each
//! hook passes its call on through `next`, and tells `state` what happened:
//!
//! ```text
//! create a pipeline    state::shaders   keeps its code, and describes it at its first dispatch
//! record a dispatch    state::commands  writes a timestamp after it
//! submit               state::queue     resets the queries, and lists the execution
//! wait, poll or exit   state::queue     appends each execution whose results are all there
//! ```
//!
//! The results themselves show that an execution has finished. So the layer needs none of the program's
//! fences, and an ordinary submission gets nothing added to it.

mod features;
mod hooks;
mod loader;
mod next;
pub mod record;
mod state;

pub use hooks::negotiate;
pub use loader::Negotiation;
