//! The exports and sources in IREE's GPU tables, current and legacy.

use flatbuffers::{ForwardsUOffset, Vector};

use super::generated as wire;
use super::verifier::{root, without_header};
use crate::executable::budget::Budget;
use crate::executable::{Executable, Export, Format, Location, ParseError, SourceFile, Stage};

type Tables<'a, T> = Option<Vector<'a, ForwardsUOffset<T>>>;

/// What a format says about one export.
#[derive(Default)]
struct Row<'a> {
    entry_point: Option<&'a str>,
    name: Option<&'a str>,
    location: Option<wire::Location<'a>>,
    stages: Tables<'a, wire::Stage<'a>>,
}

impl<'a> Row<'a> {
    fn new(entry_point: Option<&'a str>, debug: Option<wire::DebugInfo<'a>>) -> Self {
        Self {
            entry_point,
            name: debug.and_then(|debug| debug.name()),
            location: debug.and_then(|debug| debug.location()),
            stages: debug.and_then(|debug| debug.stages()),
        }
    }
}

pub(super) fn parse(
    format: Format,
    header: bool,
    bytes: &[u8],
    budget: &mut Budget,
) -> Result<Executable, ParseError> {
    let read = without_header(bytes, header).and_then(|bytes| read(format, header, bytes, budget));
    let (exports, sources) = read.map_err(|e| e.at(format_args!("{format} executable")))?;
    Ok(Executable::new(format, exports, sources))
}

type Contents = (Vec<Export>, Vec<SourceFile>);

fn read(
    format: Format,
    header: bool,
    bytes: &[u8],
    budget: &mut Budget,
) -> Result<Contents, ParseError> {
    // The generated types share these method names, but no trait.
    macro_rules! current {
        ($root:ty) => {{
            let root = root::<$root>(bytes, budget)?;
            let exports = root.exports().into_iter().flatten();
            let rows = exports.map(|export| Row::new(export.entry_point(), export.debug()));
            copy(rows, root.sources(), budget)
        }};
    }
    macro_rules! legacy {
        ($root:ty) => {{
            let root = root::<$root>(bytes, budget)?;
            let mut locations = root.locations().into_iter().flatten();
            let mut stages = root.stages().into_iter().flatten();
            let rows = root.entry_points().into_iter().flatten().map(|name| Row {
                entry_point: Some(name),
                name: None,
                location: locations.next(),
                stages: stages.next().and_then(|list| list.stages()),
            });
            copy(rows, root.sources(), budget)
        }};
    }
    match format {
        Format::Amdgpu if header => current!(wire::AmdgpuExecutable),
        Format::Amdgpu => current!(wire::OldAmdgpuExecutable),
        Format::Metal => current!(wire::MetalExecutable),
        Format::Vulkan => current!(wire::VulkanExecutable),
        Format::Webgpu if is_old_webgpu(bytes, budget)? => {
            let root = root::<wire::OldWebgpuExecutable>(bytes, budget)?;
            let rows = root.module_indices().into_iter().flatten();
            copy(rows.map(|_| Row::default()), root.sources(), budget)
        }
        Format::Webgpu => current!(wire::WebgpuExecutable),
        Format::CudaLegacy | Format::RocmLegacy => legacy!(wire::LegacyCudaExecutable),
        Format::VulkanLegacy => legacy!(wire::LegacyVulkanExecutable),
        _ => current!(wire::CudaExecutable),
    }
}

/// Field 1 holds module indices in the old layout, and offsets in the new one. Some export uses
/// module 0, whereas an offset is never 0.
fn is_old_webgpu(bytes: &[u8], budget: &Budget) -> Result<bool, ParseError> {
    let values = root::<wire::AnyWebgpuExecutable>(bytes, budget)?.indices_or_offsets();
    Ok(values.into_iter().flatten().any(|value| value == 0))
}

fn copy<'a>(
    rows: impl Iterator<Item = Row<'a>>,
    sources: Tables<'a, wire::Source<'a>>,
    budget: &mut Budget,
) -> Result<Contents, ParseError> {
    let exports = rows.enumerate().map(|(index, row)| {
        export(&row, budget).map_err(|e| e.at(format_args!("exports[{index}]")))
    });
    let exports = exports.collect::<Result<_, _>>()?;
    let sources = sources
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, file)| {
            let copied = budget.source(slice(file.path()), slice(file.content()));
            copied.map_err(|e| e.at(format_args!("sources[{index}]")))
        });
    Ok((exports, sources.collect::<Result<_, _>>()?))
}

fn export(row: &Row<'_>, budget: &mut Budget) -> Result<Export, ParseError> {
    let mut export = budget.export(row.entry_point.unwrap_or_default().as_bytes())?;
    export.name = budget.text(row.name.unwrap_or_default().as_bytes())?;
    export.location = location(row.location, budget)?;
    for stage in row.stages.into_iter().flatten() {
        budget.spend(size_of::<Stage>())?;
        export.stages.push(Stage {
            name: budget.text(stage.name().unwrap_or_default().as_bytes())?,
            location: location(stage.location(), budget)?,
        });
    }
    Ok(export)
}

fn location(
    table: Option<wire::Location<'_>>,
    budget: &mut Budget,
) -> Result<Option<Location>, ParseError> {
    let copied = table.map(|l| budget.location(slice(l.file()), l.line().cast_unsigned()));
    copied.transpose()
}

pub(super) fn slice(vector: Option<Vector<'_, u8>>) -> &[u8] {
    vector.map(|vector| vector.bytes()).unwrap_or_default()
}
