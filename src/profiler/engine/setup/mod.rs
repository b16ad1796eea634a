//! The start and the end of a run.
//!
//! [`settings`] checks what the user asked for, [`lifecycle`] builds and closes the engine, and
//! [`notes`] tells the user at the end what the outputs lack. [`trace_switch`] opens and closes a trace in between.

pub(super) mod lifecycle;
mod notes;
mod settings;
mod trace_switch;
