//! NVIDIA's binaries: a cubin is machine code for one GPU, and a fatbin bundles cubins and PTX.

mod elf;
mod fatbin;

use std::collections::HashMap;

use super::budget::Budget;
use super::demangle::display_names;
use super::export::Placement;
use super::{Executable, Export, Format, ParseError, SourceFile, ptx};
use fatbin::{Code, Image};

pub(super) fn parse_cubin(bytes: &[u8], budget: &mut Budget) -> Result<Executable, ParseError> {
    let exports = elf::kernels(bytes, budget).map_err(|e| e.at("cubin"))?;
    let mut executable = Executable::new(Format::Cubin, exports, Vec::new());
    display_names(&mut executable, budget);
    Ok(executable)
}

pub(super) fn parse_fatbin(bytes: &[u8], budget: &mut Budget) -> Result<Executable, ParseError> {
    let mut images = fatbin::images(bytes, budget).map_err(|e| e.at("fatbin"))?;
    if images.is_empty() {
        return Err(ParseError::no_metadata("a fatbin with no cubin or PTX"));
    }
    // PTX comes first, since it is text that a zone can show.
    images.sort_by_key(|image| image.code == Code::Cubin);
    let mut kernels = Kernels::default();
    for image in &images {
        let added = kernels.add(image, budget);
        added.map_err(|e| e.at(format_args!("fatbin: image {}", image.index)))?;
    }
    let mut executable = Executable::new(Format::Fatbin, kernels.exports, kernels.listings);
    display_names(&mut executable, budget);
    Ok(executable)
}

/// The kernels of a fatbin. Its images hold the same ones for different GPUs, so each counts once.
#[derive(Default)]
struct Kernels {
    exports: Vec<Export>,
    by_entry_point: HashMap<String, usize>,
    listings: Vec<SourceFile>,
}

impl Kernels {
    fn add(&mut self, image: &Image<'_>, budget: &mut Budget) -> Result<(), ParseError> {
        let bytes = image.unpack()?;
        budget.grant(bytes.len());
        let (exports, listing) = match (image.code, self.listings.len()) {
            (Code::Cubin, _) => (elf::kernels(&bytes, budget)?, None),
            (Code::Ptx, count) => {
                let path = match count {
                    0 => ptx::LISTING.into(),
                    _ => format!("kernels-{}.ptx", count + 1),
                };
                let text = ptx::until_nul(&bytes);
                (ptx::kernels(text, &path, budget)?, Some((path, text)))
            }
        };
        let known = self.exports.len();
        exports.into_iter().for_each(|export| self.merge(export));
        if let Some((path, text)) = listing.filter(|_| self.exports.len() > known) {
            self.listings.push(budget.source(path.as_bytes(), text)?);
        }
        Ok(())
    }

    fn merge(&mut self, export: Export) {
        let Some(&index) = self.by_entry_point.get(&export.entry_point) else {
            self.by_entry_point
                .insert(export.entry_point.clone(), self.exports.len());
            return self.exports.push(export);
        };
        let known = &mut self.exports[index];
        if (known.placement, export.placement) == (Placement::Open, Placement::Given)
            && let Some(location) = export.location
        {
            known.placement = Placement::Given;
            known.set_source_location(location, Format::Fatbin);
        }
    }
}
