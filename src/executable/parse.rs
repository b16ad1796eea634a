//! Hands bytes to the parser of their format.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::budget::{self, Budget};
#[cfg(feature = "cubin")]
use super::cubin;
#[cfg(feature = "iree")]
use super::iree;
use super::kind::{self, Kind};
use super::{Executable, ParseError, ptx, spirv, wgsl};

impl Executable {
    /// Reads an executable of any [`Format`](super::Format), recognised by its bytes. No code in it is run.
    ///
    /// The CUDA code in a program, a library or an object file is read as one fatbin.
    ///
    /// The executables of an IREE module (`.vmfb`) are joined, with their exports numbered on in
    /// file order. One that cannot be read is left out, and named in [`warnings`](Self::warnings).
    ///
    /// # Errors
    ///
    /// The bytes are damaged, hold no kernels that can be read, or need the `iree` or `cubin`
    /// feature and it is off.
    pub fn parse(bytes: &[u8]) -> Result<Self, ParseError> {
        let mut executable = Self::parse_within(bytes, &mut Budget::new(bytes.len(), 1))?;
        if Kind::of(bytes) != Kind::Module {
            // The caller's name for a bare library says more than the one in its header.
            executable.identifier = None;
        }
        Ok(executable)
    }

    pub(super) fn parse_within(bytes: &[u8], budget: &mut Budget) -> Result<Self, ParseError> {
        let kind = Kind::of(bytes);
        if let Some(error) = kind.refusal(bytes) {
            return Err(error);
        }
        if kind != Kind::Module {
            budget::check_limit(bytes.len() as u64, kind.max_size())?;
        }
        #[cfg(feature = "cubin")]
        if let fatbins @ [_, ..] = &cubin::fatbins(kind, bytes)?[..] {
            let mut executable = cubin::parse_fatbins(fatbins, budget)?;
            executable.hash_code(fatbins);
            return Ok(executable);
        }
        let bytes = match kind {
            Kind::Text => ptx::until_nul(bytes),
            _ => bytes,
        };
        let mut executable = match kind {
            Kind::Spirv => spirv::parse(bytes, budget),
            Kind::Text if ptx::is_ptx(bytes) => ptx::parse(bytes, budget),
            Kind::Text => wgsl::parse(bytes, budget)?.ok_or_else(|| kind::unknown(bytes)),
            #[cfg(feature = "cubin")]
            Kind::Cubin => cubin::parse_cubin(bytes, budget),
            #[cfg(not(feature = "cubin"))]
            Kind::Cubin | Kind::Fatbin | Kind::Archive => {
                Err(ParseError::no_metadata("a cubin, fatbin or archive")
                    .at("kernelscope's `cubin` feature is off"))
            }
            #[cfg(not(feature = "iree"))]
            Kind::Elf => Err(ParseError::new(format!(
                "ELF library: {}, and IREE's output needs kernelscope's `iree` feature",
                kind::NO_CUDA,
            ))),
            #[cfg(feature = "iree")]
            _ => iree::parse(kind, bytes, budget),
            #[cfg(not(feature = "iree"))]
            _ => Err(ParseError::new(
                "this looks like IREE's output, which needs kernelscope's `iree` feature",
            )),
        }?;
        if kind != Kind::Module {
            executable.hash_code(&[bytes]);
        }
        Ok(executable)
    }

    /// A kernel may use any function or constant in its file, so all the device's code there is its own.
    fn hash_code(&mut self, code: &[&[u8]]) {
        let seed = (code.iter()).fold(0, |seed, part| xxh3_64_with_seed(part, seed));
        for export in &mut self.exports {
            export.code_hash = xxh3_64_with_seed(&(export.ordinal as u64).to_le_bytes(), seed);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::executable::{Executable, Export};

    #[test]
    fn the_code_hash_follows_the_code_alone() {
        let hashes = |text: &str| {
            let executable = Executable::parse(text.as_bytes()).unwrap();
            let executable = executable.with_source("k.cu", "__global__ void k() {}");
            Vec::from_iter(executable.exports().iter().map(Export::code_hash))
        };
        let ptx = ".version 8.0\n.entry k() { ret; }\n.entry other() { ret; }";
        assert_eq!(hashes(ptx), hashes(&format!("{ptx}\0")));
        assert_ne!(hashes(ptx)[0], hashes(ptx)[1]);
        assert_ne!(hashes(ptx)[0], hashes(&ptx.replacen("ret", "exit", 1))[0]);
        let described = |entry_point| Export::new("k").with_entry_point(entry_point).code_hash();
        assert_ne!(described("k_f16"), described("k_f32"));
    }

    #[cfg(not(feature = "iree"))]
    #[test]
    fn an_iree_file_names_the_feature_that_it_needs() {
        let error = Executable::parse(b"\x08\0\0\0CDA1").unwrap_err();
        assert!(error.to_string().contains("`iree` feature"), "{error}");
    }
}
