//! One kernel, and the places in source that it came from.

/// One kernel of an [`Executable`](super::Executable).
#[derive(Clone, Debug)]
pub struct Export {
    pub(super) ordinal: usize,
    // An empty string is a missing one.
    pub(super) name: String,
    pub(super) entry_point: String,
    pub(super) tag: String,
    pub(super) location: Option<Location>,
    pub(super) stages: Vec<Stage>,
    pub(super) placement: Placement,
    pub(super) interface: Interface,
    /// It is 0 unless the code was parsed.
    pub(super) code_hash: u64,
    /// Whether only its own source file can name it, as with a `static` CUDA kernel.
    #[cfg_attr(not(feature = "cubin"), allow(dead_code))]
    pub(super) is_private: bool,
}

/// What a file says that a launch of an export needs.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Interface {
    pub bindings: Option<u32>,
    pub constants: Option<u32>,
    pub workgroup_size: Option<[u32; 3]>,
}

/// How an export got its main location, which decides whether attached source may move it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Placement {
    /// The compiler or the caller gave the line.
    Given,
    /// Nobody has given a line.
    Open,
    /// The line was found in source text.
    Found(Evidence),
}

/// How strongly an occurrence of a name suggests its definition, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    /// Inside some body: probably a call.
    Use,
    /// Outside any body, as the argument of a macro that defines kernels.
    Mention,
    /// A function with a body.
    Definition,
    /// The name that Metal's `[[host_name]]` gives to a kernel.
    HostName,
    /// A function with a body that is marked as a kernel.
    Kernel,
}

impl Export {
    /// Describes a kernel for [`ExecutableBuilder::export`](super::ExecutableBuilder::export).
    ///
    /// Unless it is given a file, the builder looks for its definition in every source.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            ordinal: 0,
            name: name.into(),
            entry_point: String::new(),
            tag: String::new(),
            location: None,
            stages: Vec::new(),
            placement: Placement::Open,
            interface: Interface::default(),
            code_hash: 0,
            is_private: false,
        }
    }

    /// An export that a compiler described.
    pub(super) fn parsed(entry_point: String) -> Self {
        Self {
            entry_point,
            placement: Placement::Given,
            ..Self::new("")
        }
    }

    /// Names the kernel's file, and leaves the builder to find the line in that source.
    ///
    /// The line is 0 if the builder has no such source, or the name does not occur in its code.
    #[must_use]
    pub fn in_file(mut self, path: impl Into<String>) -> Self {
        self.location = Some(Location::new(path, 0));
        self.placement = Placement::Open;
        self
    }

    /// Gives the kernel's file and its line, counted from 1.
    #[must_use]
    pub fn at(mut self, path: impl Into<String>, line: u32) -> Self {
        self.location = Some(Location::new(path, line));
        self.placement = Placement::Given;
        self
    }

    /// Gives the name that the kernel has in code, where that differs from the name to show.
    #[must_use]
    pub fn with_entry_point(mut self, entry_point: impl Into<String>) -> Self {
        self.entry_point = entry_point.into();
        self
    }

    /// Sets text to show on each of the kernel's zones.
    #[must_use]
    pub fn with_tag(mut self, tag: impl Into<String>) -> Self {
        self.tag = tag.into();
        self
    }

    /// Adds the kernel's place in one stage of its compilation.
    #[must_use]
    pub fn with_stage(
        mut self,
        name: impl Into<String>,
        path: impl Into<String>,
        line: u32,
    ) -> Self {
        self.stages.push(Stage {
            name: name.into(),
            location: Some(Location::new(path, line)),
        });
        self
    }

    /// The position in [`Executable::exports`](super::Executable::exports).
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// The name to show: the debug name, or else the entry point. Never empty.
    pub fn name(&self) -> Option<&str> {
        present(&self.name).or(self.entry_point())
    }

    /// The name that a driver looks the kernel up by. Never empty.
    pub fn entry_point(&self) -> Option<&str> {
        present(&self.entry_point)
    }

    /// Text to show on each of the kernel's zones. Never empty.
    pub fn tag(&self) -> Option<&str> {
        present(&self.tag)
    }

    /// The main location. One with an empty file name counts as missing.
    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref().filter(|l| !l.file.is_empty())
    }

    /// The kernel's place in each stage of its compilation, earliest first.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The number of buffers that a launch takes, where IREE recorded it.
    pub fn binding_count(&self) -> Option<u32> {
        self.interface.bindings
    }

    /// The number of 32-bit constants that a launch takes, where IREE recorded it.
    pub fn constant_count(&self) -> Option<u32> {
        self.interface.constants
    }

    /// The threads in a workgroup, where IREE's tables, SPIR-V or WGSL fix them.
    pub fn workgroup_size(&self) -> Option<[u32; 3]> {
        self.interface
            .workgroup_size
            .filter(|size| !size.contains(&0))
    }

    /// Tells apart kernels whose names and lines agree. It is the same in every run. All that is
    /// known of the code of a kernel from the builder is its entry point.
    #[cfg(any(feature = "measure", test))]
    pub(crate) fn code_hash(&self) -> u64 {
        match self.code_hash {
            0 if !self.entry_point.is_empty() => {
                xxhash_rust::xxh3::xxh3_64(self.entry_point.as_bytes())
            }
            hash => hash,
        }
    }

    pub(super) fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        let stages = self.stages.iter_mut().flat_map(|stage| &mut stage.location);
        self.location.iter_mut().chain(stages)
    }
}

fn present(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// A kernel's place in one stage of its compilation.
#[derive(Clone, Debug)]
pub struct Stage {
    pub(super) name: String,
    pub(super) location: Option<Location>,
}

impl Stage {
    /// The stage's name, such as `1.configured`. Empty only in a damaged file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The place. One with an empty file name counts as missing.
    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref().filter(|l| !l.file.is_empty())
    }
}

/// A line of a file, which may or may not be embedded.
#[derive(Clone, Debug)]
pub struct Location {
    pub(super) file: String,
    pub(super) line: u32,
    /// An index into the executable's sources. Paths alone will not do: the executables of one
    /// module may embed different text under one path.
    pub(super) source: Option<usize>,
}

impl Location {
    pub(super) fn new(file: impl Into<String>, line: u32) -> Self {
        Self {
            file: file.into(),
            line,
            source: None,
        }
    }

    /// The path as it was recorded. It is untrusted, and may come from another machine.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line, counted from 1. It is 0 if unknown, or recorded as negative.
    pub fn line(&self) -> u32 {
        self.line
    }
}
