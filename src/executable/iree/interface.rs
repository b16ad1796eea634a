//! What IREE's Vulkan tables say that a launch needs. Exports share layouts and code, so each of
//! those is read once.

use std::collections::HashMap;

use flatbuffers::{ForwardsUOffset, Vector};

use super::generated as wire;
use super::verifier::optional;
use crate::executable::export::Interface;
use crate::executable::spirv;

/// The workgroup sizes in each SPIR-V module. Vulkan's tables have none of their own.
pub(super) struct WorkgroupSizes(Vec<HashMap<Vec<u8>, [u32; 3]>>);

impl WorkgroupSizes {
    pub fn of(modules: Option<Vector<'_, ForwardsUOffset<wire::SpirvCode<'_>>>>) -> Self {
        let sizes = modules.into_iter().flatten().map(|module| {
            let code = module.words().map(|words| words.bytes());
            spirv::workgroup_sizes(code.unwrap_or_default()).unwrap_or_default()
        });
        Self(sizes.collect())
    }

    pub fn get(&self, module: u32, entry_point: &str) -> Option<[u32; 3]> {
        let sizes = self.0.get(module as usize)?;
        sizes.get(entry_point.as_bytes()).copied()
    }
}

/// The interface of each export.
pub(super) fn vulkan(root: wire::VulkanExecutable<'_>) -> impl Iterator<Item = Interface> {
    let sizes = WorkgroupSizes::of(root.modules());
    let layouts = root.layouts().into_iter().flatten();
    let layouts: Vec<_> = layouts.map(|layout| counts(root, layout)).collect();
    root.exports().into_iter().flatten().map(move |export| {
        let (bindings, constants) = match export.address_layout().filter(|_| export.abi() == 1) {
            Some(layout) => (
                Some(layout.binding_count()).filter(|&count| count > 0),
                Some(layout.constant_count()),
            ),
            None => layouts.get(export.layout_index() as usize).copied().unzip(),
        };
        let entry_point = export.entry_point().unwrap_or_default();
        Interface {
            bindings,
            constants,
            workgroup_size: sizes.get(export.module_index(), entry_point),
        }
    })
}

/// The numbers of bindings and of constants.
fn counts(root: wire::VulkanExecutable<'_>, layout: wire::VulkanLayout<'_>) -> (u32, u32) {
    let sets = layout.set_indices().into_iter().flatten();
    let bindings = sets.filter_map(|index| optional(root.sets(), index as usize)?.bindings());
    let bindings = bindings.fold(0, |sum, set| (set.len() as u32).saturating_add(sum));
    (bindings, constant_count(layout))
}

/// The 32-bit words that a layout's push constants cover.
pub(super) fn constant_count(layout: wire::VulkanLayout<'_>) -> u32 {
    let ranges = layout.push_ranges().into_iter().flatten();
    let ends = ranges.map(|range| range.offset().saturating_add(range.size()));
    ends.max().unwrap_or(0) / 4
}
