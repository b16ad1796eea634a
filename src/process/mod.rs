//! What it takes to live inside someone else's process: its forks, its signals and its exit.

mod fork;
#[cfg_attr(not(unix), path = "elsewhere.rs")]
mod unix;
mod user;

use std::io::{self, Write};
use std::sync::OnceLock;
use std::thread::JoinHandle;

pub(crate) use fork::{Inherited, PerProcess, generation};
pub(crate) use unix::*;
pub(crate) use user::User;

/// The name and the id of the program that the outputs are about, if that is not this one.
static RECORDED: OnceLock<(String, u32)> = OnceLock::new();

/// Has the outputs of this process's profilers carry the name and the id of another program, as does
/// `%p` in their paths. Only the first call counts.
pub fn speak_for(program: &str, pid: u32) {
    RECORDED.get_or_init(|| (program.to_owned(), pid));
}

/// The name of the program's file. Its arguments can hold secrets, so no output has them.
pub(crate) fn program_name() -> String {
    if let Some((name, _)) = RECORDED.get() {
        return name.clone();
    }
    let path = std::env::current_exe().unwrap_or_default();
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// The id of the program's process.
pub(crate) fn program_id() -> u32 {
    RECORDED
        .get()
        .map_or_else(std::process::id, |&(_, pid)| pid)
}

/// Starts a thread that never takes a signal that is meant for the program.
pub(crate) fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let _blocked = BlockedSignals::asynchronous();
    std::thread::Builder::new().name(name.to_owned()).spawn(run)
}

/// Writes to standard error. Unlike `eprint!`, this does no harm when that is closed or full.
pub(crate) fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    let _ = shielded(|| {
        let mut out = io::BufWriter::new(standard_error());
        write(&mut out)?;
        out.flush()
    });
}
