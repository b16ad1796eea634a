//! Finds the best name that each shader has, and makes it a kernel.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;

use anyhow::Result;
use foldhash::HashMap;
use kernelscope::Kernel;
use kernelscope::executable::{Executable, Export};
use kernelscope_probe::CodeHash;
use kernelscope_probe::vulkan::record::ShaderInfo;

use super::executables::{Executables, Loaded};
use super::listing::{ADVICE, Listing};
use super::symbols::Symbols;
use super::variants::{Settings, Variants};
use crate::record::feed::Target;

/// What tools that embed a file append to its name.
const SUFFIXES: [&str; 6] = ["_data", "_code", "_bin", "_spv", "_spirv", "_comp"];
/// Entry points whose names say nothing.
const GENERIC: [&str; 2] = ["main", "dawn_entry_point"];

const HOW_TO_NAME: &str = "some kernels have no name, and are called `shader_` and a hash. --executable FILE names \
    those of an IREE module or a SPIR-V file, and a program can name its pipelines through \
    VK_EXT_debug_utils, as llama.cpp does with GGML_VK_DEBUG_MARKERS=1";

/// A shader that has been described, and has no kernel yet.
pub struct Unnamed {
    id: u32,
    code: CodeHash,
    identity: u64,
    entry_point: String,
    /// The names that the program gave it and its module.
    given: [String; 2],
    symbol: String,
    settings: Settings,
}

impl From<&ShaderInfo<'_>> for Unnamed {
    fn from(info: &ShaderInfo) -> Self {
        Self {
            id: info.id,
            code: info.code,
            identity: info.identity,
            entry_point: info.entry_point.to_owned(),
            given: [info.debug_name, info.module_name].map(|it| without_boilerplate(it).to_owned()),
            symbol: info.symbol.to_owned(),
            settings: info.settings.iter().copied().collect(),
        }
    }
}

/// What one process adds to a [`Namer`]'s knowledge.
#[derive(Default)]
pub struct Surroundings {
    /// The files that are loaded into it.
    pub libraries: Vec<PathBuf>,
    loaded: Loaded,
    /// The code of its first shader, and those of that one's given names that every other has too.
    first: Option<(CodeHash, [Option<String>; 2])>,
    has_several_codes: bool,
}

impl Surroundings {
    fn add(&mut self, shader: &Unnamed) {
        let first = || (shader.code, shader.given.clone().map(Some));
        let (code, shared) = self.first.get_or_insert_with(first);
        self.has_several_codes |= *code != shader.code;
        for (shared, given) in shared.iter_mut().zip(&shader.given) {
            shared.take_if(|shared| shared != given);
        }
    }

    /// Whether the name at `level` of [`Unnamed::given`] is the same for all, whatever their code.
    fn is_shared(&self, level: usize) -> bool {
        self.has_several_codes && self.first.as_ref().is_some_and(|it| it.1[level].is_some())
    }
}

/// Names the shaders of a whole job.
pub struct Namer {
    executables: Executables,
    symbols: RefCell<Symbols>,
    variants: RefCell<Variants>,
    has_anonymous: Cell<bool>,
    /// Whether a viewer may open the kernels, so that each needs a text.
    is_for_tracy: bool,
}

impl Namer {
    /// Fails if one of the `--executable` files cannot be used.
    pub fn new(executables: &[PathBuf], is_for_tracy: bool) -> Result<Self> {
        Ok(Self {
            executables: Executables::open(executables)?,
            symbols: RefCell::default(),
            variants: RefCell::default(),
            has_anonymous: Cell::new(false),
            is_for_tracy,
        })
    }

    /// Gives each of `shaders` its kernel, by its id. They come together, so that each can be told from
    /// the others before any has run.
    pub fn name(
        &self,
        shaders: &[Unnamed],
        process: &mut Surroundings,
        target: &Target,
        kernels: &mut HashMap<u32, Kernel>,
    ) {
        shaders.iter().for_each(|shader| process.add(shader));
        let (mut variants, mut described) = (self.variants.borrow_mut(), Vec::new());
        for shader in shaders {
            let (loaded, entry_point) = (&mut process.loaded, &shader.entry_point);
            match (self.executables).find(&target.profiler, loaded, shader.code, entry_point) {
                Some(kernel) => drop(kernels.insert(shader.id, kernel)),
                None => {
                    let (name, executable) = self.describe(shader, process, target);
                    variants.add(&name, &shader.settings);
                    described.push((shader, name, executable));
                }
            }
        }
        for (shader, name, executable) in described {
            let variant = variants.describe(&name, &shader.settings);
            let loaded = target.profiler.load_variant(&variant, &executable);
            kernels.insert(shader.id, loaded.by_ordinal(0));
        }
    }

    /// What the user can do about the names that are missing.
    pub fn complaints(&self) -> impl Iterator<Item = String> {
        let advice = self.has_anonymous.get().then(|| HOW_TO_NAME.to_owned());
        self.executables.complaints().chain(advice)
    }

    /// A shader's name, and an executable whose one export has that name and its source.
    fn describe(
        &self,
        shader: &Unnamed,
        process: &Surroundings,
        target: &Target,
    ) -> (String, Executable) {
        let code = target.directory.code(shader.code).unwrap_or_default();
        let parsed = Executable::parse(&code).ok();
        let mut exports = parsed.iter().flat_map(Executable::exports);
        let original = exports.find(|export| export.entry_point() == Some(&shader.entry_point));

        let usable = |name: &str| (!name.trim().is_empty()).then(|| name.to_owned());
        let given = |is_shared| {
            let mut levels = (0..)
                .zip(&shader.given)
                .filter(|(at, _)| process.is_shared(*at) == is_shared);
            levels.find_map(|(_, name)| usable(name))
        };
        let own_name = original
            .and_then(Export::name)
            .unwrap_or(&shader.entry_point);
        let name = (given(false)
            .or_else(|| usable(own_name).filter(|_| !GENERIC.contains(&own_name))))
        .or_else(|| usable(&name_in_symbol(&shader.symbol)))
        .or_else(|| {
            usable(&name_in_symbol(
                self.symbols.borrow_mut().find(&process.libraries, &code)?,
            ))
        })
        .or_else(|| given(true));
        self.has_anonymous.update(|it| it || name.is_none());
        let anonymous = format!("shader_{:08x}", shader.identity >> 32);
        let name = name.unwrap_or_else(|| anonymous.clone());

        // The profiler tells apart kernels of one name by their entry points. This one stands for the
        // code and the settings, so that each specialisation has a row of its own.
        let mut export = Export::new(&name).with_entry_point(&anonymous);
        let mut builder = Executable::builder();
        if let Some(location) = original.and_then(Export::location) {
            export = export.at(location.file(), location.line());
        } else if self.is_for_tracy {
            let listing = Listing::new(&code, &shader.entry_point, &shader.settings);
            let file = format!("{name}.spvasm");
            export = export.at(&file, listing.line);
            builder = builder.source(&file, listing.text.as_bytes());
            target.profiler.warn(format_args!(
                "some kernels have no source, and open at their SPIR-V disassembly. {ADVICE}"
            ));
        }
        builder = builder.export(export);
        for source in parsed.iter().flat_map(Executable::sources) {
            builder = builder.source(source.path(), source.content());
        }
        (name, builder.build())
    }
}

/// Dawn calls an object `DawnDbg=1;Dawn_ComputePipeline`, and adds `_` and its label if it has one.
fn without_boilerplate(name: &str) -> &str {
    let tagged = name
        .strip_prefix("DawnDbg=")
        .and_then(|rest| rest.split_once(';'));
    let untagged = tagged.map_or(name, |(_, rest)| rest);
    let kinds = ["Dawn_ComputePipeline", "Dawn_ShaderModule"];
    let label = kinds.iter().find_map(|kind| untagged.strip_prefix(kind));
    label.map_or(name, |label| label.trim_start_matches('_'))
}

fn name_in_symbol(symbol: &str) -> String {
    let mangled = cpp_demangle::Symbol::new(symbol.as_bytes()).ok();
    let demangled = mangled.filter(|_| symbol.starts_with("_Z"));
    let demangled = demangled.and_then(|symbol| symbol.demangle().ok());
    let whole = demangled.as_deref().unwrap_or(symbol);
    let shorten = |name, suffix| str::strip_suffix(name, suffix).unwrap_or(name);
    SUFFIXES.into_iter().fold(whole, shorten).to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn dawns_name_for_an_object_gives_only_its_label() {
        let label = super::without_boilerplate;
        assert_eq!(label("DawnDbg=1;Dawn_ComputePipeline"), "");
        assert_eq!(label("DawnDbg=12;Dawn_ShaderModule_soft_max"), "soft_max");
        assert_eq!(label("dusk;dawn"), "dusk;dawn");
    }

    #[test]
    fn a_symbol_loses_its_mangling_and_its_suffixes() {
        let name = super::name_in_symbol;
        assert_eq!(name("rms_norm_f32_data"), "rms_norm_f32");
        assert_eq!(name("gelu_comp_spv"), "gelu");
        assert_eq!(name("_ZN7shaders8gelu_spvE"), "shaders::gelu");
        assert_eq!(name("f"), "f");
    }
}
