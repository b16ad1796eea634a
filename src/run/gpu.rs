//! The checks that the Vulkan and CUDA runners share.

use crate::executable::{Executable, Format, Pipeline};
use crate::run::{Error, ErrorKind};
use crate::{Kernel, Profiler};

/// Reads one export of an executable in one of `formats`, and makes it known to the profiler.
pub(super) fn load(
    profiler: &Profiler,
    formats: [Format; 2],
    identifier: &str,
    bytes: &[u8],
    ordinal: usize,
) -> Result<(Pipeline, Kernel), Error> {
    let executable = Executable::parse(bytes).map_err(invalid)?;
    let (found, wanted) = (executable.format().name(), formats[0].name());
    if !formats.contains(&executable.format()) {
        return Err(invalid(format_args!("this is {found} code, not {wanted}")));
    }
    let count = executable.exports().len();
    if ordinal >= count {
        let message = format!("there is no export {ordinal}: the executable has {count}");
        return Err(Error::new(ErrorKind::OutOfRange, message));
    }
    let pipeline = Pipeline::parse(bytes, ordinal).map_err(invalid)?;
    let kernels = profiler.load(identifier, &executable);
    Ok((pipeline, kernels.by_ordinal(ordinal)))
}

pub(super) fn invalid(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidExecutable, why)
}

fn wrong_call(message: std::fmt::Arguments) -> Result<(), Error> {
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

pub(super) fn check_owners<'a, D: 'a>(
    device: &D,
    mut owners: impl Iterator<Item = &'a D>,
) -> Result<(), Error> {
    match owners.all(|owner| std::ptr::eq(owner, device)) {
        true => Ok(()),
        false => wrong_call(format_args!("a function or buffer is another device's")),
    }
}

/// The arguments that an export takes.
#[derive(Debug)]
pub(super) struct Signature {
    pub name: String,
    /// Unknown only for a table of buffer addresses.
    pub bindings: Option<usize>,
    pub constants: usize,
}

impl Signature {
    pub fn check(&self, bindings: usize, constants: usize) -> Result<(), Error> {
        let name = self.name.escape_debug();
        for (what, given, expected) in [
            ("binding", bindings, self.bindings.unwrap_or(bindings)),
            ("constant", constants, self.constants),
        ] {
            if given != expected {
                let plural = if expected == 1 { "" } else { "s" };
                return wrong_call(format_args!(
                    "{name} takes {expected} {what}{plural}, not {given}"
                ));
            }
        }
        Ok(())
    }
}

pub(super) fn check_workgroups(counts: [u32; 3], limits: [u32; 3]) -> Result<(), Error> {
    for ((count, limit), axis) in counts.into_iter().zip(limits).zip(["x", "y", "z"]) {
        if count > limit {
            return wrong_call(format_args!(
                "{count} workgroups in {axis}: the limit is {limit}"
            ));
        }
    }
    Ok(())
}

pub(super) fn check_contents(contents: &[u8]) -> Result<(), Error> {
    match contents.is_empty() {
        true => wrong_call(format_args!("a buffer cannot be empty")),
        false => Ok(()),
    }
}

pub(super) fn check_read(wanted: usize, held: usize) -> Result<(), Error> {
    match wanted > held {
        true => wrong_call(format_args!(
            "cannot read {wanted} bytes from a buffer of {held}"
        )),
        false => Ok(()),
    }
}
