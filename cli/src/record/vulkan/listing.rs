//! Gives the viewer something to open for a shader that has no source: its disassembly.

use std::panic::catch_unwind;

use itertools::Itertools;
use rspirv::binary::Disassemble;
use rspirv::dr::{Module, Operand};

use super::variants::{Settings, describe_setting};

pub const ADVICE: &str = "To see the source, compile shaders with debug info (glslc -g, or glslangValidator -gVS), \
    or give an IREE module to --executable";

/// A text to show in place of a shader's source.
pub struct Listing {
    pub text: String,
    /// Where the entry point's function begins, from 1.
    pub line: u32,
}

impl Listing {
    pub fn new(code: &[u8], entry_point: &str, settings: &Settings) -> Self {
        let described = settings.keys().map(|key| describe_setting(key, settings));
        let constants = match settings.is_empty() {
            true => "none".to_owned(),
            false => described.format(", ").to_string(),
        };
        let head = format!("; Specialisation constants: {constants}\n; {ADVICE}.\n");

        // The code is the program's, and rspirv panics on some that is malformed.
        let disassembled = catch_unwind(|| {
            let module = rspirv::dr::load_bytes(code).map_err(|error| error.to_string())?;
            Ok((module.disassemble(), function_of(&module, entry_point)))
        });
        let (body, function) = disassembled
            .unwrap_or_else(|_| Err("it is malformed".to_owned()))
            .unwrap_or_else(|why| (format!("; The code cannot be disassembled: {why}"), None));

        let text = format!("{head}{body}\n");
        let start = function.map(|id| format!("%{id} = OpFunction "));
        let index = start.and_then(|start| text.lines().position(|line| line.starts_with(&start)));
        let line = index.map_or(1, |index| index as u32 + 1);
        Self { text, line }
    }
}

/// The id of an entry point's function.
fn function_of(module: &Module, entry_point: &str) -> Option<u32> {
    (module.entry_points.iter()).find_map(|it| match &it.operands[..] {
        [_, Operand::IdRef(id), Operand::LiteralString(name), ..] if name == entry_point => {
            Some(*id)
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use kernelscope_probe::vulkan::record::Setting;

    use super::*;

    #[test]
    fn code_that_cannot_be_read_still_shows_its_constants() {
        let settings = Settings::from([(Setting::Constant(3), 4), (Setting::SubgroupSize, 32)]);
        let listing = Listing::new(b"not SPIR-V at all...", "main", &settings);
        assert_eq!(listing.line, 1);
        let lines = Vec::from_iter(listing.text.lines());
        assert_eq!(lines[0], "; Specialisation constants: 3=4, subgroup=32");
        assert!(lines[2].starts_with("; The code cannot be disassembled"));
    }
}
