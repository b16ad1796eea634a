//! Runs the bundle's other programs.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, anyhow};
use testkit::{Run, Scenario};

/// The path of a program in this one's folder.
pub fn beside(program: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(program))
}

/// Runs one in the scenario's directory, with none of the caller's options.
pub fn start(scenario: Scenario, program: &str, arguments: &[&str]) -> Result<Run> {
    let mut command = Command::new(beside(program)?);
    command.args(arguments).current_dir(scenario.dir());
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"KERNELSCOPE_") && name != "KERNELSCOPE_WAIT" {
            command.env_remove(name);
        }
    }
    let run = std::panic::AssertUnwindSafe(|| scenario.may_fail().command(&mut command));
    std::panic::catch_unwind(run).map_err(|_| anyhow!("{program} or the server broke: see above"))
}
