//! The entry points of a SPIR-V module, with their lines and embedded text.

mod debug;
mod instructions;
mod workgroup;

use std::collections::{HashMap, HashSet};

use super::budget::Budget;
use super::data::index_by_path;
use super::definitions::Definitions;
use super::demangle::display_names;
use super::export::{Evidence, Placement};
use super::{Executable, Export, Format, Location, ParseError, SourceFile};
use debug::{DebugInfo, Place};

/// The path of embedded text that has none.
const UNNAMED: &[u8] = b"shader";

pub(super) fn parse(bytes: &[u8], budget: &mut Budget) -> Result<Executable, ParseError> {
    read(bytes, budget).map_err(|e| e.at("SPIR-V module"))
}

/// The workgroup size of each entry point that fixes one, by its name.
#[cfg(feature = "iree")]
pub(super) fn workgroup_sizes(bytes: &[u8]) -> Result<HashMap<Vec<u8>, [u32; 3]>, ParseError> {
    workgroup::sizes(&instructions::words(bytes)?)
}

fn read(bytes: &[u8], budget: &mut Budget) -> Result<Executable, ParseError> {
    let words = instructions::words(bytes)?;
    let info = DebugInfo::read(&words, budget)?;
    if info.entry_points.is_empty() {
        return Err(ParseError::new("it has no entry points"));
    }
    let sources = sources(&info, budget)?;
    let exports = info
        .entry_points
        .iter()
        .map(|&(function, name)| named_export(&info, function, name, budget));
    let mut exports = exports.collect::<Result<Vec<_>, _>>()?;
    let locator = Locator {
        definitions: Definitions::scan(&sources, &exports),
        by_path: index_by_path(&sources),
        sources: &sources,
        info: &info,
    };
    let sizes = workgroup::sizes(&words)?;
    for (index, export) in exports.iter_mut().enumerate() {
        export.interface.workgroup_size = sizes.get(export.entry_point.as_bytes()).copied();
        let located = locator.locate(export, info.entry_points[index].0, budget);
        located.map_err(|e| e.at(format_args!("exports[{index}]")))?;
    }
    let mut executable = Executable::new(Format::Spirv, exports, sources);
    display_names(&mut executable, budget);
    Ok(executable)
}

/// Slang, and others on request, rename an entry point to `main`. Its function keeps the old name.
fn named_export(
    info: &DebugInfo<'_>,
    function: u32,
    entry_point: &[u32],
    budget: &mut Budget,
) -> Result<Export, ParseError> {
    let mut export = budget.export(&instructions::string(entry_point))?;
    if export.entry_point == "main" {
        for name in info.function_names(function) {
            let name = budget.text(&name)?;
            // glslang appends the parameters' types, and DXC puts `src.` first.
            let name = name.split('(').next().unwrap_or_default();
            let name = name.strip_prefix("src.").unwrap_or(name);
            if export.name.is_empty() && !is_generated(name) {
                export.name = name.into();
            }
        }
    }
    Ok(export)
}

/// Whether a compiler made this name up, as with `main_1` or the function that DXC wraps around one.
fn is_generated(name: &str) -> bool {
    let word = name.trim_matches(|c: char| c.is_ascii_digit() || c == '_' || c == '@');
    ["", "main", "dxc_setup", "wrapper"].contains(&word)
}

fn path<'a>(info: &'a DebugInfo<'_>, id: u32) -> &'a [u8] {
    Some(info.string(id))
        .filter(|path| !path.is_empty())
        .unwrap_or(UNNAMED)
}

/// The embedded files. Both kinds of debug information may hold the same one.
fn sources(info: &DebugInfo<'_>, budget: &mut Budget) -> Result<Vec<SourceFile>, ParseError> {
    let mut seen = HashSet::new();
    let mut sources = Vec::new();
    for file in &info.files {
        let (path, text) = (path(info, file.path), without_preamble(&file.text));
        budget.spend(path.len())?;
        if !text.is_empty() && seen.insert((path, text)) {
            sources.push(budget.source(path, text)?);
        }
    }
    Ok(sources)
}

/// For SPIR-V 1.0, glslang puts its options before the text, where they would shift every line.
fn without_preamble(text: &[u8]) -> &[u8] {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let options = lines.take_while(|line| line.starts_with(b"// OpModuleProcessed "));
    match options.map(<[u8]>::len).sum() {
        0 => text,
        length => text[length..].strip_prefix(b"#line 1\n").unwrap_or(text),
    }
}

struct Locator<'a> {
    info: &'a DebugInfo<'a>,
    sources: &'a [SourceFile],
    by_path: HashMap<&'a str, usize>,
    definitions: Definitions,
}

impl Locator<'_> {
    /// Takes the function's own line; else its definition in the text; else its first statement.
    fn locate(
        &self,
        export: &mut Export,
        function: u32,
        budget: &mut Budget,
    ) -> Result<(), ParseError> {
        let function = self.info.functions.get(&function).ok_or_else(|| {
            ParseError::new(format!(
                "its function %{function} is missing, so the module may be cut off"
            ))
        })?;
        let main_file = self.info.files.first().map(|file| Place {
            file: file.path,
            line: 0,
        });
        let Some(place) = function.head.or(function.body).or(main_file) else {
            return Ok(());
        };
        let mut location = budget.location(path(self.info, place.file), place.line)?;
        if function.head.is_none() {
            let file = self.by_path.get(location.file()).copied();
            let found = self
                .definitions
                .find(export, file.filter(|_| place.line > 0));
            match found.filter(|found| found.evidence >= Evidence::Definition) {
                Some(found)
                    if place.line == 0 || file == Some(found.file) && found.line <= place.line =>
                {
                    let path = budget.text(self.sources[found.file].path().as_bytes())?;
                    location = Location::new(path, found.line);
                    location.source = Some(found.file);
                }
                _ if place.line == 0 => export.placement = Placement::Open,
                _ => {}
            }
        }
        // Many shaders may include one `main`, so the file that was compiled says more.
        if let Some(compiled) = self.info.compiled_file {
            export.name_main_after(&budget.text(self.info.string(compiled))?);
        }
        export.set_source_location(location, Format::Spirv);
        Ok(())
    }
}
