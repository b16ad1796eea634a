//! Checks the files that a run will write, before it writes any.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::args::{Args, Output};
use super::job::WrongCall;
use crate::files::{check_writable, is_same_file};
use crate::profiling::flag;

/// Refuses an output that cannot be written, or that would replace an input or another output.
pub fn check(args: &Args) -> Result<()> {
    // Each output's argument, its path, and the binding that it saves.
    let mut outputs = Vec::new();
    for (name, path) in args.profiling.files() {
        outputs.push((flag(name), with_process_id(path), None));
    }
    for Output { binding, path } in &args.outputs {
        let (argument, count) = (format!("--output {binding}"), args.bindings.len());
        let Some(saved) = args.bindings.get(*binding) else {
            bail!(WrongCall(format!(
                "{argument}: there is no such binding; {count} were given, numbered from 0"
            )));
        };
        outputs.push((argument, path.clone(), Some(saved)));
    }

    for (index, (argument, path, saved)) in outputs.iter().enumerate() {
        let is_this = |other: &Path| is_same_file(path, other);
        let updates_in_place = saved.and_then(|saved| saved.file()).is_some_and(is_this);
        let mut inputs = args.bindings.iter();
        let input = inputs.position(|binding| binding.file().is_some_and(is_this));
        let problem = if is_this(&args.file) {
            format!("{path:?} would replace the file to run")
        } else if let Some(input) = input.filter(|_| !updates_in_place) {
            let rule = "only a binding that was read from a file may be saved over it";
            format!("{path:?} would replace the input of binding {input}: {rule}")
        } else if outputs[..index].iter().any(|(_, other, _)| is_this(other)) {
            format!("{path:?} is named twice")
        } else if let Some(Err(error)) = saved.map(|_| check_writable(path)) {
            format!("cannot write {path:?}: {error}")
        } else {
            continue;
        };
        bail!(WrongCall(format!("{argument}: {problem}")));
    }
    Ok(())
}

/// The profiler puts the process id in place of `%p`.
fn with_process_id(path: PathBuf) -> PathBuf {
    let expand = |text: &str| text.replace("%p", &std::process::id().to_string()).into();
    path.to_str().map(expand).unwrap_or(path)
}
