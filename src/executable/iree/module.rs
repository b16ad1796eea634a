//! A file's executables, each of which is read or fails by itself.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::Path;

use super::container::{self, Segment};
use crate::executable::budget::{Budget, check_limit};
use crate::executable::kind::{HEAD, Kind};
use crate::executable::{Executable, ParseError};

/// The executables in one file: an IREE module (`.vmfb`), a bare executable of any format, or a
/// library with CUDA code.
///
/// ```no_run
/// use kernelscope::executable::Module;
///
/// for entry in Module::open("model.vmfb")?.entries() {
///     match entry.executable() {
///         Ok(executable) => println!("{} exports", executable.exports().len()),
///         Err(error) => eprintln!("{error}"),
///     }
/// }
/// # Ok::<(), kernelscope::executable::ParseError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Module {
    entries: Vec<Entry>,
}

impl Module {
    /// Reads a file's executables, and seeks past a module's weights.
    ///
    /// # Errors
    ///
    /// As for [`parse`](Self::parse), or the file cannot be read. The message omits the path.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ParseError> {
        let mut file = File::open(path)?;
        let head = read_head(&mut file)?;
        match Kind::of(&head) {
            Kind::Unknown => {}
            Kind::Module if file.rewind().is_ok() => return Self::read_container(file),
            kind => check_limit(file.metadata()?.len(), kind.max_size())?,
        }
        Self::from_reader(head.chain(file))
    }

    /// Reads the executables in a stream that cannot seek, such as standard input.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open), or the stream is longer than 1 GiB, weights included. A
    /// library may have 8 GiB.
    pub fn from_reader(mut reader: impl Read) -> Result<Self, ParseError> {
        let mut bytes = read_head(&mut reader)?;
        let kind = Kind::of(&bytes);
        if kind != Kind::Unknown {
            reader.take(kind.max_size()).read_to_end(&mut bytes)?;
        }
        check_limit(bytes.len() as u64, kind.max_size())?;
        Self::read(bytes.into())
    }

    /// Reads the executables in a file's bytes, and copies nothing else.
    ///
    /// # Errors
    ///
    /// The format is unknown, or the module's own tables are damaged. A fault in one executable
    /// is that [`Entry`]'s error.
    pub fn parse(bytes: &[u8]) -> Result<Self, ParseError> {
        Self::read(bytes.into())
    }

    fn read(bytes: Cow<'_, [u8]>) -> Result<Self, ParseError> {
        let kind = Kind::of(&bytes);
        match (kind, kind.refusal(&bytes)) {
            (Kind::Module, _) => Self::read_container(Cursor::new(&*bytes)),
            (Kind::Unknown, Some(error)) => Err(error),
            _ => {
                check_limit(bytes.len() as u64, kind.max_size())?;
                let entry = Entry {
                    name: None,
                    executable: Executable::parse(&bytes),
                    bytes: bytes.into_owned(),
                };
                Ok(Self {
                    entries: vec![entry],
                })
            }
        }
    }

    fn read_container(reader: impl Read + Seek) -> Result<Self, ParseError> {
        let segments = container::executables(reader)?;
        let count = segments.len();
        let entries = segments
            .into_iter()
            .map(|segment| Entry::read(segment, count));
        Ok(Self {
            entries: entries.collect(),
        })
    }

    /// The executables in file order, whether they could be read or not.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Joins the executables that could be read, as [`Executable::parse`] does.
    ///
    /// # Errors
    ///
    /// There are none. The error is that of the first entry.
    pub fn into_executable(self) -> Result<Executable, ParseError> {
        let mut joined: Option<Executable> = None;
        let mut errors = Vec::new();
        for entry in self.entries {
            match (entry.executable, &mut joined) {
                (Ok(next), Some(joined)) => joined.append(next),
                (Ok(first), None) => joined = Some(first),
                (Err(error), _) => errors.push(error),
            }
        }
        let Some(mut joined) = joined else {
            let none = || {
                ParseError::no_metadata(
                    "a module with no executables (VMVX bytecode, host code only, or statically linked)",
                )
            };
            return Err(errors.into_iter().next().unwrap_or_else(none));
        };
        let left_out = errors
            .iter()
            .map(|error| format!("left out, and not numbered: {error}"));
        joined.warnings.extend(left_out);
        Ok(joined)
    }
}

fn read_head(reader: impl Read) -> Result<Vec<u8>, ParseError> {
    let mut head = Vec::new();
    reader.take(HEAD as u64).read_to_end(&mut head)?;
    Ok(head)
}

impl Executable {
    fn append(&mut self, other: Self) {
        self.identifier = None;
        for mut export in other.exports {
            export.ordinal = self.exports.len();
            for index in export.locations_mut().flat_map(|l| &mut l.source) {
                *index += self.sources.len();
            }
            self.exports.push(export);
        }
        self.sources.extend(other.sources);
        self.warnings.extend(other.warnings);
    }
}

/// One executable of a [`Module`].
#[derive(Clone)]
pub struct Entry {
    name: Option<String>,
    bytes: Vec<u8>,
    executable: Result<Executable, ParseError>,
}

impl Entry {
    fn read(
        Segment {
            index,
            mut name,
            bytes,
        }: Segment,
        shares: usize,
    ) -> Self {
        let mut executable = match &bytes {
            Ok(bytes) if Kind::of(bytes) == Kind::Module => {
                Err(ParseError::no_metadata("a VMVX bytecode module"))
            }
            Ok(bytes) => Executable::parse_within(bytes, &mut Budget::new(bytes.len(), shares)),
            Err(error) => Err(error.clone()),
        };
        if let Ok(executable) = &mut executable {
            name = executable.identifier.take().or(name);
            executable.identifier.clone_from(&name);
        }
        let executable = executable.map_err(|error| match &name {
            Some(name) => error.at(format_args!("segment {index} ({})", name.escape_debug())),
            None => error.at(format_args!("segment {index}")),
        });
        Self {
            name,
            bytes: bytes.unwrap_or_default(),
            executable,
        }
    }

    /// The name in a CPU library's header, or else that of the zip member, without its extension.
    ///
    /// A bare executable has none, and nor has a GPU executable in a module without a zip.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The executable's bytes, as a runtime would load them. Empty if the file is cut off there.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The executable's exports and sources.
    ///
    /// # Errors
    ///
    /// Says what the executable is, or where it is damaged.
    pub fn executable(&self) -> Result<&Executable, &ParseError> {
        self.executable.as_ref()
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("name", &self.name)
            .field("size", &self.bytes.len())
            .field("executable", &self.executable)
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use crate::executable::{Executable, Export};

    #[test]
    fn joined_executables_keep_their_own_text_under_one_path() {
        let one = |text| {
            let export = Export::new("k").at("same.mlir", 1);
            Executable::builder()
                .source("same.mlir", text)
                .export(export)
                .build()
        };
        let mut joined = one("first");
        joined.append(one("second"));
        for (export, text) in joined.exports().iter().zip(["first", "second"]) {
            let index = joined.source_index(export.location().unwrap()).unwrap();
            assert_eq!(joined.sources()[index].content(), text.as_bytes());
        }
    }
}
