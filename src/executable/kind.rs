//! Tells formats apart by their first bytes.

use super::budget::{MAX_LIBRARY_SIZE, MAX_SIZE};
use super::source::is_utf16;
use super::{Format, ParseError};

/// How many bytes [`Kind::of`] needs.
#[cfg(feature = "iree")]
pub(super) const HEAD: usize = 72;

/// What to say of an ELF file that gave no fatbin.
pub(super) const NO_CUDA: &str = match cfg!(feature = "cubin") {
    true => "no CUDA code was found in it",
    false => "CUDA code needs kernelscope's `cubin` feature",
};

/// The identifiers of IREE's GPU tables.
const TABLES: [(&[u8; 4], Format); 9] = [
    (b"CDA1", Format::Cuda),
    (b"HIP1", Format::Hip),
    (b"AMD1", Format::Amdgpu),
    (b"MTL1", Format::Metal),
    (b"VKE1", Format::Vulkan),
    (b"WGS1", Format::Webgpu),
    (b"CUDA", Format::CudaLegacy),
    (b"ROCM", Format::RocmLegacy),
    (b"SPVE", Format::VulkanLegacy),
];

/// What some bytes appear to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// An IREE module, with or without a zip around it.
    Module,
    /// IREE's GPU tables, with or without the header before them.
    Tables {
        format: Format,
        header: bool,
    },
    /// IREE's GPU tables, with an identifier that is not in [`TABLES`].
    OtherTables([u8; 4]),
    /// A file for the host: an IREE library, or one that may hold CUDA code.
    Elf,
    /// A static library, which may hold CUDA code.
    Archive,
    Spirv,
    Cubin,
    Fatbin,
    /// Text, which may be PTX or WGSL.
    Text,
    /// A library or code object that is known, and has nothing that can be read.
    Opaque(&'static str),
    Unknown,
}

impl Kind {
    pub fn of(head: &[u8]) -> Self {
        let word = |at: usize| head.get(at..).and_then(<[u8]>::first_chunk::<4>);
        match head {
            [b'P', b'K', 3, 4, ..] => return Self::Module,
            [0x7f, b'E', b'L', b'F', ..] => return Self::of_elf(head),
            [3, 2, 0x23, 7, ..] | [7, 0x23, 2, 3, ..] => return Self::Spirv,
            _ if head.starts_with(b"!<arch>\n") || head.starts_with(b"!<thin>\n") => {
                return Self::Archive;
            }
            _ => {}
        }
        // Text can spell an identifier too, but has no zero in what would be an offset or version.
        let binary = head.iter().take(12).any(|&byte| byte == 0);
        if binary && word(8) == Some(b"IREE") {
            return Self::Module;
        }
        for (identifier, header) in [(word(0), true), (word(4), false)] {
            let Some(identifier) = identifier.filter(|_| binary) else {
                continue;
            };
            if let Some(&(_, format)) = TABLES.iter().find(|(known, _)| *known == identifier) {
                return Self::Tables { format, header };
            }
            let is_other_version = |(known, _): &(&[u8; 4], _)| known[..3] == identifier[..3];
            if identifier[3].is_ascii_digit() && TABLES.iter().any(is_other_version)
                || [b"MTLE", b"WGSL"].contains(&identifier)
                || header && word(68) == Some(identifier) && is_headed(head, identifier)
            {
                return Self::OtherTables(*identifier);
            }
        }
        match head {
            [b'M', b'Z', _, 0, ..] => Self::Opaque("a Windows library (PE)"),
            [0xcf | 0xce, 0xfa, 0xed, 0xfe, ..] => Self::Opaque("an Apple library (Mach-O)"),
            [0, b'a', b's', b'm', ..] => Self::Opaque("a WebAssembly module"),
            [b'M', b'T', b'L', b'B', ..] => Self::Opaque("a bare Metal library"),
            [0x50, 0xed, 0x55, 0xba, ..] => Self::Fatbin,
            _ if is_text(head) => Self::Text,
            _ => Self::Unknown,
        }
    }

    fn of_elf(head: &[u8]) -> Self {
        match head.get(18..20) {
            Some([224, 0]) => Self::Opaque("a bare AMD GPU code object (hsaco)"),
            Some([190, 0]) => Self::Cubin,
            _ => Self::Elf,
        }
    }

    /// The size of the largest file of this kind that is read whole.
    pub fn max_size(self) -> u64 {
        match self {
            Self::Elf | Self::Archive => MAX_LIBRARY_SIZE,
            _ => MAX_SIZE,
        }
    }

    /// Why bytes of this kind cannot be read, if that is already clear.
    pub fn refusal(self, head: &[u8]) -> Option<ParseError> {
        Some(match self {
            Self::Opaque(what) => ParseError::no_metadata(what),
            Self::OtherTables(identifier) => ParseError::new(format!(
                "this is an IREE executable with the identifier {}, a version that cannot be read",
                identifier.escape_ascii()
            )),
            Self::Unknown => unknown(head),
            _ => return None,
        })
    }
}

/// Whether the first 64 bytes have the shape of IREE's header, as opposed to repeating weights.
fn is_headed(head: &[u8], identifier: &[u8; 4]) -> bool {
    identifier.iter().all(u8::is_ascii_alphanumeric)
        && head[16..64].iter().all(|&byte| byte == 0)
        && head[64..68] != [0; 4]
}

/// The error for bytes that are of no format.
pub(super) fn unknown(head: &[u8]) -> ParseError {
    let start = head[..head.len().min(12)].escape_ascii();
    ParseError::new(match head {
        [] => "the input is empty".into(),
        _ if is_utf16(head) => "this is UTF-16 text: save PTX and WGSL as UTF-8".into(),
        _ if is_text(head) => format!(
            "this is text, but not PTX, which starts with .version, \
             or WGSL with an entry point: it starts with \"{start}\""
        ),
        _ => format!(
            "this is no IREE module or executable, SPIR-V, cubin, fatbin, library, PTX or WGSL: \
             it starts with \"{start}\""
        ),
    })
}

/// Whether the first bytes start in ASCII, and hold no control character but spaces.
fn is_text(head: &[u8]) -> bool {
    let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    let head = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head);
    head.first().is_some_and(u8::is_ascii) && head.iter().take(".version 1.0".len()).all(is_text)
}
