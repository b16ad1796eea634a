//! The exports and sources in IREE's GPU tables, current and legacy.

use flatbuffers::{ForwardsUOffset, Vector};

use super::generated as wire;
use super::interface::{self, WorkgroupSizes};
use super::verifier::{optional, root, without_header};
use crate::executable::budget::Budget;
use crate::executable::export::Interface;
use crate::executable::{Executable, Export, Format, Location, ParseError, SourceFile, Stage};

type Tables<'a, T> = Option<Vector<'a, ForwardsUOffset<T>>>;

/// What a format says about one export.
#[derive(Default)]
struct Row<'a> {
    entry_point: Option<&'a str>,
    name: Option<&'a str>,
    location: Option<wire::Location<'a>>,
    stages: Tables<'a, wire::Stage<'a>>,
    interface: Interface,
}

impl<'a> Row<'a> {
    fn new(
        entry_point: Option<&'a str>,
        debug: Option<wire::DebugInfo<'a>>,
        interface: Interface,
    ) -> Self {
        Self {
            entry_point,
            name: debug.and_then(|debug| debug.name()),
            location: debug.and_then(|debug| debug.location()),
            stages: debug.and_then(|debug| debug.stages()),
            interface,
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
    macro_rules! row {
        ($export:expr, $size:ident) => {{
            let interface = Interface {
                bindings: Some(
                    $export
                        .binding_flags()
                        .map_or(0, |flags| flags.len() as u32),
                ),
                constants: Some($export.constant_count()),
                workgroup_size: $export.$size().map(dims),
            };
            Row::new($export.entry_point(), $export.debug(), interface)
        }};
    }
    macro_rules! current {
        ($root:ty, $size:ident) => {{
            let root = root::<$root>(bytes, budget)?;
            let exports = root.exports().into_iter().flatten();
            copy(
                exports.map(|export| row!(export, $size)),
                root.sources(),
                budget,
            )
        }};
    }
    macro_rules! legacy {
        ($root:expr, $size:expr) => {{
            let names = $root.entry_points().into_iter().flatten();
            let rows = names.enumerate().map(|(index, name)| Row {
                entry_point: Some(name),
                name: None,
                location: optional($root.locations(), index),
                stages: optional($root.stages(), index).and_then(|list| list.stages()),
                interface: Interface {
                    workgroup_size: $size(index, name),
                    ..Interface::default()
                },
            });
            copy(rows, $root.sources(), budget)
        }};
    }
    match format {
        Format::Amdgpu if header => current!(wire::AmdgpuExecutable, workgroup),
        Format::Amdgpu => current!(wire::OldAmdgpuExecutable, workgroup),
        Format::Metal => {
            let root = root::<wire::MetalExecutable>(bytes, budget)?;
            let rows = root.exports().into_iter().flatten().map(|export| {
                let mut row = row!(export, threadgroup);
                row.name = row.name.filter(|name| !name.is_empty()).or(export.name());
                row
            });
            copy(rows, root.sources(), budget)
        }
        Format::Vulkan => {
            let root = root::<wire::VulkanExecutable>(bytes, budget)?;
            let exports = root.exports().into_iter().flatten();
            let rows = exports.zip(interface::vulkan(root));
            let rows = rows.map(|(e, interface)| Row::new(e.entry_point(), e.debug(), interface));
            copy(rows, root.sources(), budget)
        }
        Format::Webgpu if is_old_webgpu(bytes, budget)? => {
            let root = root::<wire::OldWebgpuExecutable>(bytes, budget)?;
            let rows = root.module_indices().into_iter().flatten();
            copy(rows.map(|_| Row::default()), root.sources(), budget)
        }
        Format::Webgpu => current!(wire::WebgpuExecutable, workgroup),
        Format::CudaLegacy | Format::RocmLegacy => {
            let root = root::<wire::LegacyCudaExecutable>(bytes, budget)?;
            let size = |index, _| optional(root.blocks(), index).map(dims);
            legacy!(root, size)
        }
        Format::VulkanLegacy => {
            let root = root::<wire::LegacyVulkanExecutable>(bytes, budget)?;
            let sizes = WorkgroupSizes::of(root.modules());
            let module = |index| optional(root.module_indices(), index).unwrap_or(0);
            let size = |index, name| sizes.get(module(index), name);
            legacy!(root, size)
        }
        _ => current!(wire::CudaExecutable, block),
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
    export.interface = row.interface;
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

pub(super) fn dims(dims: &wire::Dims) -> [u32; 3] {
    [dims.x(), dims.y(), dims.z()]
}

pub(super) fn slice(vector: Option<Vector<'_, u8>>) -> &[u8] {
    vector.map(|vector| vector.bytes()).unwrap_or_default()
}
