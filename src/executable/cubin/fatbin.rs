//! The images in a fatbin. NVIDIA does not document the layout, so this follows its tools' output.
//!
//! A container is a 16-byte header and then images, each with a header of its own. A linker
//! puts several containers one after another.

use std::borrow::Cow;
use std::io::Read;

use ruzstd::decoding::StreamingDecoder;

use crate::executable::ParseError;
use crate::executable::budget::{Budget, check_size};

const MAGIC: [u8; 4] = [0x50, 0xed, 0x55, 0xba];
/// The bytes that a file's images may decompress to: this many for each byte, and the allowance.
const EXPANSION: u64 = 256;
const ALLOWANCE: u64 = 32 << 20;

/// Where each field lies in its header, and its size.
type Field = (usize, usize);
const CONTAINER_HEADER_SIZE: Field = (6, 2);
const IMAGE_KIND: Field = (0, 2);
const IMAGE_HEADER_SIZE: Field = (4, 4);
/// In both kinds of header.
const PAYLOAD_SIZE: Field = (8, 8);
const COMPRESSED_SIZE: Field = (16, 4);
const FLAGS: Field = (40, 8);
const DECOMPRESSED_SIZE: Field = (56, 8);

/// The flags that name an image's compression.
const COMPRESSION: u64 = 0xf000;
const LZ4: u64 = 0x2000;
const ZSTANDARD: u64 = 0x8000;

/// What an image holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Code {
    Ptx,
    Cubin,
}

pub(super) struct Image<'a> {
    /// Its position among all of the file's images.
    pub index: usize,
    /// The position of its container, which holds the code of one source file.
    pub container: usize,
    pub code: Code,
    compression: u64,
    stored: &'a [u8],
    size: u64,
}

/// The cubins and the PTX. Other images, such as those for link-time optimisation, are passed over.
pub(super) fn images<'a>(
    fatbins: &[&'a [u8]],
    budget: &mut Budget,
) -> Result<Vec<Image<'a>>, ParseError> {
    let (mut images, mut index, mut container) = (Vec::new(), 0, 0);
    for &fatbin in fatbins {
        let mut rest = fatbin;
        // Containers are padded with zeros.
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            rest = &rest[start..];
            if !rest.starts_with(&MAGIC) {
                let at = fatbin.len() - rest.len();
                return Err(ParseError::new(format!("no container starts at byte {at}")));
            }
            let (_, mut contents) = take_record(&mut rest, CONTAINER_HEADER_SIZE)?;
            while !contents.is_empty() {
                let image = Image::take(&mut contents, index, container);
                images.extend(image.map_err(|e| e.at(format_args!("image {index}")))?);
                budget.spend(size_of::<Image<'_>>())?;
                index += 1;
            }
            container += 1;
        }
    }
    let stored: u64 = fatbins.iter().map(|fatbin| fatbin.len() as u64).sum();
    let total: u64 = images.iter().map(|image| image.size).sum();
    if total > stored * EXPANSION + ALLOWANCE {
        return Err(ParseError::new(format!(
            "its images decompress to {total} bytes, past the limit of {EXPANSION} times its size plus {} MiB",
            ALLOWANCE >> 20
        )));
    }
    Ok(images)
}

impl<'a> Image<'a> {
    fn take(
        contents: &mut &'a [u8],
        index: usize,
        container: usize,
    ) -> Result<Option<Self>, ParseError> {
        let (header, payload) = take_record(contents, IMAGE_HEADER_SIZE)?;
        let code = match field(header, IMAGE_KIND)? {
            1 => Code::Ptx,
            2 => Code::Cubin,
            _ => return Ok(None),
        };
        let compression = field(header, FLAGS)? & COMPRESSION;
        let (stored, size) = match compression {
            0 => (payload, payload.len() as u64),
            _ => (
                take(&mut &*payload, field(header, COMPRESSED_SIZE)?)?,
                field(header, DECOMPRESSED_SIZE)?,
            ),
        };
        check_size(size).map_err(|e| e.at("decompressed"))?;
        Ok(Some(Self {
            index,
            container,
            code,
            compression,
            stored,
            size,
        }))
    }

    /// The cubin or PTX itself.
    pub fn unpack(&self) -> Result<Cow<'a, [u8]>, ParseError> {
        let bytes = match self.compression {
            0 => return Ok(self.stored.into()),
            LZ4 => lz4_flex::block::decompress(self.stored, self.size as usize)
                .map_err(|error| format!("its LZ4 data is damaged: {error}")),
            ZSTANDARD => self
                .unpack_zstandard()
                .map_err(|error| format!("its Zstandard data is damaged: {error}")),
            other => Err(format!("it is compressed in an unknown way ({other:#x})")),
        };
        match bytes.map_err(|cause| ParseError::new(cause.replace('\n', " ")))? {
            bytes if bytes.len() as u64 == self.size => Ok(bytes.into()),
            _ => Err(ParseError::new(format!(
                "it does not decompress to the {} bytes that its header gives",
                self.size
            ))),
        }
    }

    fn unpack_zstandard(&self) -> std::io::Result<Vec<u8>> {
        let decoder = StreamingDecoder::new(self.stored).map_err(std::io::Error::other)?;
        let mut bytes = Vec::new();
        decoder.take(self.size + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// Takes a header and its payload.
fn take_record<'a>(
    bytes: &mut &'a [u8],
    header_size: Field,
) -> Result<(&'a [u8], &'a [u8]), ParseError> {
    let header = take(bytes, field(bytes, header_size)?)?;
    Ok((header, take(bytes, field(header, PAYLOAD_SIZE)?)?))
}

fn take<'a>(bytes: &mut &'a [u8], size: u64) -> Result<&'a [u8], ParseError> {
    let left = bytes.len();
    let taken = usize::try_from(size)
        .ok()
        .and_then(|n| bytes.split_off(..n));
    taken.ok_or_else(|| {
        ParseError::new(format!(
            "it is cut off: a header promises {size} bytes, but only {left} follow"
        ))
    })
}

fn field(header: &[u8], (at, size): Field) -> Result<u64, ParseError> {
    let bytes = header.get(at..at + size).ok_or_else(|| {
        ParseError::new(format!("a header is cut off after {} bytes", header.len()))
    })?;
    Ok(bytes.iter().rfold(0, |n, &byte| n << 8 | u64::from(byte)))
}
