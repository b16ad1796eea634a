//! Fixtures, writers of each format, and short ways to state what was read.

pub mod elf;
pub mod memory;
pub mod spirv;
pub mod wire;

use std::path::{Path, PathBuf};

use kernelscope::executable::{Executable, Export, Location, Module};

pub fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(fixture_path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

pub fn parse_fixture(name: &str) -> Executable {
    Executable::parse(&fixture(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// The bytes of one executable of a module.
pub fn member(name: &str, index: usize) -> Vec<u8> {
    Module::parse(&fixture(name)).unwrap().entries()[index]
        .bytes()
        .to_vec()
}

#[track_caller]
pub fn parse(bytes: &[u8]) -> Executable {
    Executable::parse(bytes).unwrap()
}

#[track_caller]
pub fn error(bytes: &[u8]) -> String {
    Executable::parse(bytes)
        .map(|e| e.format())
        .unwrap_err()
        .to_string()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}

/// Each export as `name file:line [stage file:line]...`, with `-` for what is missing.
pub fn summary(executable: &Executable) -> Vec<String> {
    let place = |location: Option<&Location>| {
        location.map_or("-".into(), |l| format!("{}:{}", l.file(), l.line()))
    };
    let line = |export: &Export| {
        let mut line = format!(
            "{} {}",
            export.name().unwrap_or("-"),
            place(export.location())
        );
        for stage in export.stages() {
            line += &format!(" [{} {}]", stage.name(), place(stage.location()));
        }
        line
    };
    executable.exports().iter().map(line).collect()
}

/// Each source as its path and text.
pub fn sources(executable: &Executable) -> Vec<(&str, &str)> {
    let files = executable.sources().iter();
    files
        .map(|file| (file.path(), str::from_utf8(file.content()).unwrap()))
        .collect()
}

/// The embedded line that a location names.
#[track_caller]
pub fn text_at<'a>(executable: &'a Executable, location: Option<&Location>) -> &'a str {
    let location = location.expect("no location");
    let files = sources(executable);
    let (_, text) = files
        .iter()
        .find(|(path, _)| *path == location.file())
        .expect("not embedded");
    text.lines()
        .nth(location.line() as usize - 1)
        .expect("no such line")
}
