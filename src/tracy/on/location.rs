//! Static source locations, interned by content for the whole process.
//!
//! The server fetches a location late, by its address, so none is ever freed. It crashes past
//! 32,765 of them, so there is a limit, which leaves some to the application's own zones.

use std::collections::HashMap;
use std::ffi::CString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};

use once_cell::sync::{Lazy, OnceCell};
use parking_lot::Mutex;
use tracy_client::sys;

use super::Client;
use crate::event::Counter;
use crate::text::printable;
use crate::tracy::Site;

const MAX_LOCATIONS: usize = 28_000;

/// The most bytes of a name that Tracy is given. A longer string can abort the program.
pub(super) const MAX_NAME: usize = 1024;

#[derive(PartialEq, Eq, Hash)]
struct Content {
    function: CString,
    file: CString,
    line: u32,
}

/// `raw` comes first, so that a launch has no offset to add.
#[repr(C)]
struct Interned {
    raw: sys::___tracy_source_location_data,
    label: CString,
    content: Content,
    plot: OnceCell<CString>,
}

// SAFETY: the pointers in `raw` lead to the strings beside it, which never change or drop.
unsafe impl Sync for Interned {}

static INTERNED: Lazy<Mutex<HashMap<&Content, Location>>> = Lazy::new(Mutex::default);

static OVERFLOW: Lazy<Location> = Lazy::new(|| {
    Location::leak(Content {
        function: c"(too many kernels)".into(),
        file: c"<kernelscope>".into(),
        line: 0,
    })
});

/// A location that Tracy can be given at any time.
#[derive(Clone, Copy)]
pub(crate) struct Location(&'static Interned);

impl Client {
    /// The one location for `site`, or the overflow location once there are too many.
    pub(crate) fn location(self, site: Site<'_>) -> Location {
        // Tracy opens any path that it is given, so only our own copies go by their path.
        let (file, line) = match site.source {
            Some(source) => source.locate(site.line),
            None => (format!("<{}>", printable(site.file, MAX_NAME)), site.line),
        };
        let content = Content {
            function: c_string(printable(site.name, MAX_NAME)),
            file: c_string(file),
            line,
        };
        let mut interned = INTERNED.lock();
        if let Some(&known) = interned.get(&content) {
            return known;
        }
        if interned.len() >= MAX_LOCATIONS {
            return *OVERFLOW;
        }
        let location = Location::leak(content);
        interned.insert(&location.0.content, location);
        location
    }
}

impl Location {
    fn leak(content: Content) -> Self {
        let name = content.function.to_string_lossy();
        let label = c_string(label(&name));
        let raw = sys::___tracy_source_location_data {
            name: label.as_ptr(),
            function: content.function.as_ptr(),
            file: content.file.as_ptr(),
            line: content.line,
            color: colour(&name),
        };
        let plot = OnceCell::new();
        Self(Box::leak(Box::new(Interned {
            raw,
            label,
            content,
            plot,
        })))
    }

    /// Whether this location is shared by all the kernels that came too late for their own.
    pub(crate) fn is_overflow(self) -> bool {
        self == *OVERFLOW
    }

    #[inline]
    pub(super) fn as_ptr(self) -> *const sys::___tracy_source_location_data {
        &self.0.raw
    }

    /// Adds a point to this kernel's plot of its device counter. GPU zones can carry no text.
    pub(crate) fn plot(self, counter: Counter, value: u64) {
        let name = self.0.plot.get_or_init(|| {
            let name = c_string(format!("{counter}: {}", self.0.label.to_string_lossy()));
            // SAFETY: a location exists only once Tracy has started, and keeps the name for ever.
            // The arguments ask for plain numbers, drawn as filled steps, in the default colour.
            unsafe { sys::___tracy_emit_plot_config(name.as_ptr(), 0, 1, 1, 0) };
            name
        });
        // SAFETY: as above.
        unsafe { sys::___tracy_emit_plot_int(name.as_ptr(), value.try_into().unwrap_or(i64::MAX)) };
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.as_ptr() == other.as_ptr()
    }
}

impl Eq for Location {}

impl Hash for Location {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_ptr().hash(state);
    }
}

fn c_string(text: String) -> CString {
    CString::new(text).expect("printable text and the paths of real files hold no NUL")
}

/// Tracy clips labels on the right, so IREE's `main_dispatch_3_matmul` becomes `matmul #3`.
pub(super) fn label(name: &str) -> String {
    let distinctive = name.match_indices("_dispatch_").find_map(|(at, marker)| {
        let (number, rest) = name[at + marker.len()..].split_once('_')?;
        let is_iree = number.parse::<u32>().is_ok() && !rest.is_empty();
        is_iree.then(|| format!("{rest} #{number}"))
    });
    distinctive.unwrap_or_else(|| name.to_owned())
}

/// A colour that depends on the name alone, neither too dark nor too light for a label.
fn colour(name: &str) -> u32 {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
    (hash as u32 & 0x7f_7f_7f) + 0x38_38_38
}

#[cfg(test)]
mod tests {
    use super::label;

    #[test]
    fn labels_put_the_distinctive_part_of_iree_names_first() {
        assert_eq!(
            label("main_dispatch_3_matmul_32x384_f32"),
            "matmul_32x384_f32 #3"
        );
        assert_eq!(
            label("a_dispatch_b_dispatch_12_add_dispatch_x"),
            "add_dispatch_x #12"
        );
        for plain in [
            "softmax",
            "main_dispatch_3",
            "main_dispatch_3_",
            "_dispatch_x_y",
        ] {
            assert_eq!(label(plain), plain);
        }
    }
}
