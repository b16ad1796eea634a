//! Gives one process's kernels and copies their names, identities and source.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use kernelscope::executable::{Executable, Export};
use kernelscope::{Kernel, Kernels, Profiler};
use kernelscope_probe::cuda::{Transfer, cubin};

use crate::record::feed::copy_named;
use kernelscope_probe::{CodeHash, Directory};

const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// Symbols are known by their hashes. Processes that run the same kernel get the same one from the profiler.
#[derive(Default)]
pub(super) struct CudaKernels {
    symbols: HashMap<u64, Box<str>>,
    kernels: HashMap<(u64, Option<CodeHash>), Kernel>,
    transfers: HashMap<Transfer, Kernel>,
    /// The cubins in which a kernel has run. `None` stands for one that has no lines.
    loaded: HashMap<CodeHash, Option<LoadedCubin>>,
    /// The cubins with lines that the process has loaded, and those of them that `owners` lacks.
    with_lines: HashSet<CodeHash>,
    unlisted: Vec<CodeHash>,
    /// The cubin with lines that has each symbol, or `None` if several have it.
    owners: HashMap<u64, Option<CodeHash>>,
}

struct LoadedCubin {
    kernels: Kernels,
    symbols: HashSet<String>,
}

impl CudaKernels {
    pub(super) fn add_symbol(&mut self, hash: u64, text: &str) {
        self.symbols.entry(hash).or_insert_with(|| text.into());
    }

    pub(super) fn add_cubin(&mut self, hash: CodeHash) {
        self.unlisted
            .extend(self.with_lines.insert(hash).then_some(hash));
    }

    /// The kernel of this symbol in `cubin`. Where the launch did not tell the cubin, it is the only one
    /// that has both the symbol and lines, if there is such a one.
    pub(super) fn kernel(
        &mut self,
        profiler: &Profiler,
        directory: &Directory,
        symbol: u64,
        cubin: Option<CodeHash>,
    ) -> Kernel {
        let cubin = cubin.or_else(|| self.owner(directory, symbol));
        if let Some(&known) = self.kernels.get(&(symbol, cubin)) {
            return known;
        }
        let text = self.symbols.get(&symbol).filter(|it| !it.is_empty());
        let text = text.map_or("(unnamed kernel)", |it| it);
        let loaded = cubin.and_then(|hash| {
            let loaded = self.loaded.entry(hash);
            loaded
                .or_insert_with(|| load(profiler, directory, hash))
                .as_ref()
        });
        let kernel = match loaded.filter(|it| it.symbols.contains(text)) {
            Some(loaded) => loaded.kernels.by_name(text),
            None => profiler.kernel_from_symbol(text, cubin.map_or(0, |hash| hash.0 as u64)),
        };
        self.kernels.insert((symbol, cubin), kernel);
        kernel
    }

    fn owner(&mut self, directory: &Directory, symbol: u64) -> Option<CodeHash> {
        for hash in self.unlisted.drain(..) {
            for symbol in cubin::symbols(&directory.code(hash).unwrap_or_default()) {
                let owner = self.owners.entry(symbol).or_insert(Some(hash));
                *owner = owner.filter(|&it| it == hash);
            }
        }
        *self.owners.get(&symbol)?
    }

    pub(super) fn transfer(&mut self, profiler: &Profiler, transfer: Transfer) -> Kernel {
        let new = || copy_named(profiler, name_of(transfer));
        *self.transfers.entry(transfer).or_insert_with(new)
    }
}

fn name_of(transfer: Transfer) -> &'static str {
    match transfer {
        Transfer::HostToDevice { is_pageable: true } => "copy to device (pageable)",
        Transfer::HostToDevice { is_pageable: false } => "copy to device (pinned)",
        Transfer::DeviceToHost { is_pageable: true } => "copy to host (pageable)",
        Transfer::DeviceToHost { is_pageable: false } => "copy to host (pinned)",
        Transfer::WithinDevice => "copy within device",
        Transfer::WithinHost => "copy within host",
        Transfer::BetweenDevices => "copy between devices",
        Transfer::Memset => "memset",
    }
}

/// The recorded program has named the cubin's files itself, so they are read without `SOURCE_DIR`.
fn load(profiler: &Profiler, directory: &Directory, hash: CodeHash) -> Option<LoadedCubin> {
    let warn = |error: &_| profiler.warn(format_args!("a cubin's kernels have no source: {error}"));
    let mut executable = Executable::parse(&directory.code(hash)?)
        .inspect_err(warn)
        .ok()?;
    let locations = executable.exports().iter().filter_map(Export::location);
    for path in BTreeSet::from_iter(locations.map(|it| it.file().to_owned())) {
        if let Some(text) = read_source(path.as_ref()) {
            executable = executable.with_source(path, text);
        }
    }
    let symbols = executable.exports().iter().filter_map(Export::entry_point);
    Some(LoadedCubin {
        symbols: symbols.map(str::to_owned).collect(),
        kernels: profiler.load("", &executable),
    })
}

/// Only a regular file is read, since a FIFO or a device might never end.
fn read_source(path: &Path) -> Option<Vec<u8>> {
    let file = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
    (1..=MAX_SOURCE_BYTES)
        .contains(&file.len())
        .then(|| std::fs::read(path).ok())?
}
