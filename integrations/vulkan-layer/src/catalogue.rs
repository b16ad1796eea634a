//! The exports of the `--executable` files, by their SPIR-V.

use std::path::Path;
use std::sync::OnceLock;

use foldhash::HashMap;
use kernelscope::executable::{Entry, Executable, Format, Module, Pipeline};
use kernelscope::{Kernel, Kernels, Profiler};
use xxhash_rust::xxh3::xxh3_128;

/// Finds the export that a pipeline was made from.
#[derive(Debug, Default)]
pub struct Catalogue {
    executables: Vec<Listed>,
    /// From the hash of the code and the entry point, to the executable and the ordinal.
    exports: HashMap<(u128, String), (usize, usize)>,
}

#[derive(Debug)]
struct Listed {
    file: usize,
    identifier: String,
    executable: Executable,
    /// An executable is loaded only if the program uses it.
    kernels: OnceLock<Kernels>,
}

impl Catalogue {
    /// Reads the files.
    ///
    /// # Errors
    ///
    /// One cannot be read, or holds no SPIR-V.
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self, String> {
        let mut catalogue = Self::default();
        for (file, path) in paths.iter().map(AsRef::as_ref).enumerate() {
            let added = catalogue.add(file, path);
            added.map_err(|error| format!("--executable {}: {error}", path.display()))?;
        }
        Ok(catalogue)
    }

    fn add(&mut self, file: usize, path: &Path) -> Result<(), String> {
        let module = Module::open(path).map_err(|error| error.to_string())?;
        let before = self.executables.len();
        let mut reason = "it holds no code for Vulkan".to_owned();
        for entry in module.entries() {
            match entry.executable() {
                Ok(executable) => self.add_entry(file, path, entry, executable),
                Err(error) => reason = error.to_string(),
            }
        }
        (self.executables.len() > before)
            .then_some(())
            .ok_or(reason)
    }

    fn add_entry(&mut self, file: usize, path: &Path, entry: &Entry, executable: &Executable) {
        let code_hash = |ordinal| match executable.format() {
            Format::Spirv => Some(xxh3_128(entry.bytes())),
            Format::Vulkan | Format::VulkanLegacy => {
                let pipeline = Pipeline::parse(entry.bytes(), ordinal).ok()?;
                Some(xxh3_128(pipeline.code()))
            }
            _ => None,
        };
        let mut has_code = false;
        for export in executable.exports() {
            if let Some((hash, name)) = code_hash(export.ordinal()).zip(export.entry_point()) {
                let place = (self.executables.len(), export.ordinal());
                self.exports.entry((hash, name.into())).or_insert(place);
                has_code = true;
            }
        }
        if has_code {
            let stem = path.file_stem().unwrap_or_default();
            self.executables.push(Listed {
                file,
                identifier: stem.to_string_lossy().into(),
                executable: executable.clone(),
                kernels: OnceLock::new(),
            });
        }
    }

    /// The kernel with this code and entry point, and the index of the file that has it.
    pub(crate) fn find(
        &self,
        profiler: &Profiler,
        code: &[u8],
        entry_point: &str,
    ) -> Option<(Kernel, usize)> {
        let &(index, ordinal) = self.exports.get(&(xxh3_128(code), entry_point.into()))?;
        let listed = &self.executables[index];
        let load = || profiler.load(&listed.identifier, &listed.executable);
        let kernels = listed.kernels.get_or_init(load);
        Some((kernels.by_ordinal(ordinal), listed.file))
    }
}
