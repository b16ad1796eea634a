//! NVIDIA's binaries: a cubin is machine code for one GPU, and a fatbin bundles cubins and PTX.

mod elf;
mod fatbin;
mod host;

use std::collections::HashMap;

use super::budget::Budget;
use super::demangle::{display_names, without_static_prefix};
use super::export::Placement;
use super::kind::Kind;
use super::{Executable, Export, Format, ParseError, SourceFile, ptx};
use fatbin::{Code, Image};

pub(super) fn parse_cubin(bytes: &[u8], budget: &mut Budget) -> Result<Executable, ParseError> {
    let exports = elf::kernels(bytes, budget).map_err(|e| e.at("cubin"))?;
    let mut executable = Executable::new(Format::Cubin, exports, Vec::new());
    display_names(&mut executable, budget);
    Ok(executable)
}

/// The fatbins that a file of this kind is, or holds.
pub(super) fn fatbins(kind: Kind, bytes: &[u8]) -> Result<Vec<&[u8]>, ParseError> {
    match kind {
        Kind::Fatbin => Ok(vec![bytes]),
        Kind::Elf => Ok(host::fatbins_of_elf(bytes)),
        Kind::Archive => host::fatbins_of_archive(bytes),
        _ => Ok(Vec::new()),
    }
}

/// Reads one fatbin, or all those of a host's file, as one executable.
pub(super) fn parse_fatbins(
    fatbins: &[&[u8]],
    budget: &mut Budget,
) -> Result<Executable, ParseError> {
    let mut images = fatbin::images(fatbins, budget).map_err(|e| e.at("fatbin"))?;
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

/// The kernels of a fatbin. A container's images hold the same ones for different GPUs, and each
/// source file that uses a template repeats it in its own container. Either way they count once.
/// Only `static` kernels are different ones in different containers.
#[derive(Default)]
struct Kernels {
    exports: Vec<Export>,
    /// Each export's index, under its entry point and its container. One that all containers share
    /// is under `None` too.
    indices: HashMap<(String, Option<usize>), usize>,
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
        for export in exports {
            self.merge(export, image.container);
        }
        if let Some((path, text)) = listing.filter(|_| self.exports.len() > known) {
            self.listings.push(budget.source(path.as_bytes(), text)?);
        }
        Ok(())
    }

    fn merge(&mut self, export: Export, container: usize) {
        // Separable compilation puts the file's id in the symbol, and then copies the code as it links.
        let is_shared = !export.is_private || without_static_prefix(&export.entry_point).is_some();
        let scopes = [Some(container)]
            .into_iter()
            .chain(is_shared.then_some(None));
        let keys = scopes.map(|scope| (export.entry_point.clone(), scope));
        let found = keys.clone().find_map(|key| self.indices.get(&key).copied());
        let index = found.unwrap_or(self.exports.len());
        self.indices.extend(keys.map(|key| (key, index)));
        let Some(known) = self.exports.get_mut(index) else {
            return self.exports.push(export);
        };
        if (known.placement, export.placement) == (Placement::Open, Placement::Given)
            && let Some(location) = export.location
        {
            known.placement = Placement::Given;
            known.set_source_location(location, Format::Fatbin);
        }
    }
}
