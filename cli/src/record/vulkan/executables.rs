//! The exports of the `--executable` files, by their SPIR-V.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use foldhash::HashMap;
use kernelscope::executable::{Entry, Executable, Format, Module, Pipeline};
use kernelscope::{Kernel, Kernels, Profiler};
use kernelscope_probe::CodeHash;

use crate::files::expand_home;

/// Finds the export that a pipeline was made from.
#[derive(Default)]
pub struct Executables {
    /// Each with whether the program has dispatched any of its code.
    files: Vec<(PathBuf, Cell<bool>)>,
    /// The files that hold only CUDA's code, which the probe gets from the running program anyway.
    cuda_files: Vec<PathBuf>,
    /// Each with the index of its file.
    executables: Vec<(usize, Executable)>,
    /// From the code and the entry point, to the index of the executable and the ordinal.
    exports: HashMap<(CodeHash, String), (usize, usize)>,
}

/// The executables that one profiler has loaded, by their index. One is loaded only if it is used.
pub type Loaded = HashMap<usize, Kernels>;

impl Executables {
    /// Fails if a file cannot be read, or holds code for neither Vulkan nor CUDA.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut all = Self::default();
        for path in paths {
            (all.add(path)).with_context(|| format!("--executable {}", path.display()))?;
        }
        Ok(all)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let module = Module::open(expand_home(path)).map_err(|error| anyhow!("{error}"))?;
        let before = self.executables.len();
        let (mut reason, mut has_cuda) = (anyhow!("it holds no code for Vulkan or CUDA"), false);
        for entry in module.entries() {
            match entry.executable() {
                Ok(executable) => {
                    has_cuda |= matches!(
                        executable.format(),
                        Format::Fatbin | Format::Cubin | Format::Ptx
                    );
                    self.add_entry(entry, executable);
                }
                Err(error) => reason = anyhow!("{error}"),
            }
        }
        match self.executables.len() > before {
            true => self.files.push((path.to_owned(), Cell::new(false))),
            false if has_cuda => self.cuda_files.push(path.to_owned()),
            false => return Err(reason),
        }
        Ok(())
    }

    fn add_entry(&mut self, entry: &Entry, executable: &Executable) {
        let code_hash = |ordinal| match executable.format() {
            Format::Spirv => Some(CodeHash::of(entry.bytes())),
            Format::Vulkan | Format::VulkanLegacy => {
                let pipeline = Pipeline::parse(entry.bytes(), ordinal).ok()?;
                Some(CodeHash::of(pipeline.code()))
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
            self.executables
                .push((self.files.len(), executable.clone()));
        }
    }

    /// The kernel with this code and entry point.
    pub fn find(
        &self,
        profiler: &Profiler,
        loaded: &mut Loaded,
        code: CodeHash,
        entry_point: &str,
    ) -> Option<Kernel> {
        let &(index, ordinal) = self.exports.get(&(code, entry_point.into()))?;
        let (file, executable) = &self.executables[index];
        let (path, is_used) = &self.files[*file];
        is_used.set(true);
        let identifier = path.file_stem().unwrap_or_default().to_string_lossy();
        let kernels = loaded
            .entry(index)
            .or_insert_with(|| profiler.load(&identifier, executable));
        Some(kernels.by_ordinal(ordinal))
    }

    /// A message for each file that has named nothing.
    pub fn complaints(&self) -> impl Iterator<Item = String> {
        let unused = self.files.iter().filter(|(_, is_used)| !is_used.get());
        let unused = unused.map(|(path, _)| (path, "the program dispatched none of its code"));
        let needless = "it is not needed, since CUDA's code is read from the running program";
        (unused.chain(self.cuda_files.iter().map(move |path| (path, needless))))
            .map(|(path, why)| format!("--executable {}: {why}", path.display()))
    }
}
