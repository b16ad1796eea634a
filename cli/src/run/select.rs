//! Finds the device and the export that the command line means.

use std::fmt::Write;

use anyhow::{Result, bail};
use kernelscope::executable::{Entry, Export, Module};

use super::job::{Device, WrongCall};

const MAX_LISTED: usize = 20;

pub struct Choice<'a> {
    pub device: Device,
    pub entry: &'a Entry,
    /// In that entry, and not in the module.
    pub ordinal: usize,
}

/// `wanted` is a name, or counts through the device's executables in file order.
pub fn export<'a>(module: &'a Module, device: Option<Device>, wanted: &str) -> Result<Choice<'a>> {
    let device = choose_device(module, device)?;
    let mut exports: Vec<(&Entry, &Export)> = Vec::new();
    for entry in module.entries() {
        let executable = entry.executable().ok();
        if let Some(executable) = executable.filter(|e| device.runs(e.format())) {
            exports.extend(executable.exports().iter().map(|export| (entry, export)));
        }
    }

    let wanted = wanted.trim();
    let (found, problem) = match wanted.parse::<usize>() {
        Ok(ordinal) => (
            exports.get(ordinal),
            format!("export {ordinal} is out of range"),
        ),
        Err(_) => {
            let has_name =
                |export: &Export| [export.name(), export.entry_point()].contains(&Some(wanted));
            let found = exports.iter().find(|(_, export)| has_name(export));
            (found, format!("export {wanted:?} was not found"))
        }
    };
    let Some(&(entry, export)) = found else {
        let mut message = format!("{problem}; there are {} for {device}", exports.len());
        for (ordinal, (_, export)) in exports.iter().enumerate().take(MAX_LISTED) {
            let name = export.name().unwrap_or("(no name)").escape_debug();
            write!(message, "\n  {ordinal}  {name}")?;
        }
        if exports.len() > MAX_LISTED {
            message += "\n  ... `kernelscope inspect` lists them all";
        }
        bail!(WrongCall(message));
    };
    Ok(Choice {
        device,
        entry,
        ordinal: export.ordinal(),
    })
}

fn choose_device(module: &Module, asked: Option<Device>) -> Result<Device> {
    let (mut formats, mut errors) = (Vec::new(), Vec::new());
    for entry in module.entries() {
        match entry.executable().map(|executable| executable.format()) {
            Ok(format) if formats.contains(&format) => {}
            Ok(format) => formats.push(format),
            Err(error) => errors.push(error),
        }
    }
    let has_code = |device: &Device| formats.iter().any(|&format| device.runs(format));
    let device = match asked {
        Some(device) => Some(device).filter(has_code),
        None => Device::ALL.into_iter().find(has_code),
    };
    let found: Vec<_> = formats.iter().map(|format| format.name()).collect();
    let found = found.join(" and ");
    match (device, asked, errors.first()) {
        (Some(device), ..) => {
            for error in errors {
                eprintln!("kernelscope: warning: left out, and not numbered: {error}");
            }
            Ok(device)
        }
        (None, _, Some(error)) => bail!("{error}"),
        _ if formats.is_empty() => bail!("it holds no executables"),
        (None, Some(asked), _) if Device::ALL.iter().any(has_code) => {
            bail!(WrongCall(format!(
                "it has code for {found}, but not for --device {asked}"
            )))
        }
        _ => {
            bail!("it holds {found} code; only IREE's cpu, vulkan and cuda executables can be run")
        }
    }
}
