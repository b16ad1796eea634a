//! Embedded source files, and names for them that are safe on disk.

use std::{fmt, sync::Arc};

/// The longest name that [`safe_file_name`] returns, in bytes.
const MAX_FILE_NAME: usize = 120;

/// A source file that an executable carries.
#[derive(Clone)]
pub struct SourceFile {
    path: String,
    content: Arc<[u8]>,
}

impl SourceFile {
    pub(super) fn new(path: impl Into<String>, content: &[u8]) -> Self {
        Self {
            path: path.into(),
            content: content.into(),
        }
    }

    /// The path as it was recorded. It is untrusted: to write the file, use
    /// [`file_name`](Self::file_name).
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The file's exact bytes.
    pub fn content(&self) -> &[u8] {
        &self.content
    }

    /// The last part of the path, made safe to join to a directory on any system.
    ///
    /// It is never empty, and at most 120 bytes long. Two files may have the same one.
    pub fn file_name(&self) -> String {
        safe_file_name(&self.path)
    }
}

impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceFile")
            .field("path", &self.path)
            .field("size", &self.content.len())
            .finish()
    }
}

/// What to tell the user about a source that is not UTF-8. Its bytes are kept as they are.
pub(crate) fn encoding_warning(path: &str, content: &[u8]) -> Option<String> {
    let cause = if is_utf16(content) {
        "it is UTF-16, in which no kernel can be found or shown".into()
    } else {
        let valid = &content[..str::from_utf8(content).err()?.valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        format!("line {line} has bytes of another encoding, which will not show properly")
    };
    Some(format!(
        "the source {path:?} is not UTF-8: {cause}; save it as UTF-8"
    ))
}

/// Whether text starts with UTF-16's byte order mark, or with two of its ASCII characters.
pub(super) fn is_utf16(text: &[u8]) -> bool {
    matches!(
        text,
        [0xff, 0xfe, ..]
            | [0xfe, 0xff, ..]
            | [b'\t'..=b'~', 0, b'\t'..=b'~', 0, ..]
            | [0, b'\t'..=b'~', 0, b'\t'..=b'~', ..]
    )
}

/// The last part of a path that was recorded on Unix or on Windows.
pub(super) fn last_component(path: &str) -> &str {
    let mut parts = path.rsplit(['/', '\\']);
    parts.find(|part| !part.is_empty()).unwrap_or_default()
}

/// See [`SourceFile::file_name`].
pub(crate) fn safe_file_name(path: &str) -> String {
    let forbidden = |c: char| c.is_control() || r#"<>:"|?*"#.contains(c);
    // Windows drops trailing dots and spaces. This also disposes of `.` and `..`.
    let mut name = last_component(path)
        .trim_end_matches(['.', ' '])
        .replace(forbidden, "_");
    if name.is_empty() {
        return "source".into();
    }
    if name.starts_with('.') || is_windows_device(&name) {
        name.insert(0, '_');
    }
    if name.len() > MAX_FILE_NAME {
        // IREE's names differ at both ends: the dispatch comes first, and the stage last.
        let head = name.floor_char_boundary(MAX_FILE_NAME / 2 - 1);
        let tail = name.ceil_char_boundary(name.len() - MAX_FILE_NAME / 2);
        name.replace_range(head..tail, "~");
    }
    name
}

fn is_windows_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    let stem = stem.trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str())
        || port.is_some_and(|n| n.chars().count() == 1 && n.chars().all(char::is_numeric))
}
