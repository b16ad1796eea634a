//! Static source locations, interned by content for the whole process.
//!
//! The server fetches a location late, by its address, so none is ever freed. It crashes past
//! 32,765 of them, so there are limits, which leave some to the application's own zones.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::atomic::AtomicU64;

use once_cell::sync::{Lazy, OnceCell};
use tracy_client::sys::___tracy_source_location_data as Raw;
use xxhash_rust::xxh3::xxh3_64;

use super::colour::{GREY, Palette, colour};
use super::gate::{Tracy, count_below};
use crate::event::Shape;
use crate::process::Inherited;
use crate::text::{clip, printable};

const MAX_KERNELS: u64 = 28_000;
const MAX_SHAPES: u64 = 2_000;
/// How many host locations may leave out their name. Each costs a second location if its kernel runs on a device.
const MAX_NAMELESS: u64 = 1_000;

/// The most bytes of a name that Tracy is given. A longer string can abort the program.
pub(super) const MAX_NAME: usize = 1024;

#[derive(PartialEq, Eq, Hash)]
struct Content {
    function: CString,
    file: CString,
    line: u32,
}

struct Interned {
    /// The location for host zones. Its name is left out if it equals the function, since the viewer
    /// would show both.
    for_host: Raw,
    /// A GPU zone needs a name, so it has a location of its own where `for_host` has none.
    for_gpu: Option<Raw>,
    is_overflow: bool,
    label: CString,
    content: Content,
    plot: OnceCell<CString>,
}

// SAFETY: the pointers lead to the strings beside them, which never change or drop.
unsafe impl Sync for Interned {}

static INTERNED: Lazy<Inherited<HashMap<&Content, Location>>> =
    Lazy::new(|| Inherited::new(HashMap::new()));

/// A location that Tracy can be given at any time.
#[derive(Clone, Copy)]
pub(crate) struct Location(&'static Interned);

impl Tracy {
    /// The one location of this content, or the overflow location once there are too many. Tracy opens
    /// any path that it is given, so `file` is the path of one of our copies, or is in angle brackets.
    pub(super) fn intern(self, name: &str, palette: Palette, file: String, line: u32) -> Location {
        intern_named(shortened(name), file, line, || colour(palette, name))
    }

    /// The location of a region's visits on a GPU track. The brackets keep it from passing for a kernel
    /// in the viewer's statistics.
    pub(super) fn region_on_gpu(self, name: &str) -> Location {
        let function = format!("[{}]", shortened(name));
        intern_named(function, "<region>".into(), 0, || {
            colour(Palette::Regions, name)
        })
    }
}

fn intern_named(
    function: String,
    file: String,
    line: u32,
    colour: impl FnOnce() -> u32,
) -> Location {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    static OVERFLOW: Lazy<Location> = Lazy::new(|| Location::of_our_own(OVERFLOW_NAME));
    let label = distinctive_first(&function);
    let content = Content {
        function: c_string(function),
        file: c_string(file),
        line,
    };
    let colour = || count_below(&COUNT, MAX_KERNELS).then(colour);
    Location::intern(content, label, colour).unwrap_or(*OVERFLOW)
}

const OVERFLOW_NAME: &str = "(too many kernels)";
const OUR_FILE: &CStr = c"<kernelscope>";

impl Location {
    /// For one of the few zones that kernelscope adds by itself.
    pub(super) fn of_our_own(name: &'static str) -> Self {
        let content = Content {
            function: c_string(name.to_owned()),
            file: OUR_FILE.into(),
            line: 0,
        };
        Self::leak(content, name.to_owned(), GREY, name == OVERFLOW_NAME)
    }

    /// For the GPU zone that lies inside a kernel's and names its shape, unless there are too many.
    pub(super) fn of_shape(self, shape: &Shape) -> Option<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let kernel = &self.0.content;
        // The shape comes first, since the viewer clips names on the right.
        let [function, label] = [&kernel.function, &self.0.label]
            .map(|name| format!("{shape} {}", name.to_string_lossy()));
        let content = Content {
            function: c_string(function),
            file: kernel.file.clone(),
            line: kernel.line,
        };
        let has_room = || !self.is_overflow() && count_below(&COUNT, MAX_SHAPES);
        Self::intern(content, label, || {
            has_room().then_some(self.0.for_host.color)
        })
    }

    /// Finds the location with this content. If there is none, `colour` is asked for that of a new one,
    /// and gives `None` if there is no room for it.
    fn intern(
        content: Content,
        label: String,
        colour: impl FnOnce() -> Option<u32>,
    ) -> Option<Self> {
        INTERNED.write(|interned| match interned.get(&content) {
            Some(&known) => Some(known),
            None => colour().map(|colour| {
                let location = Self::leak(content, label, colour, false);
                interned.insert(&location.0.content, location);
                location
            }),
        })
    }

    fn leak(content: Content, label: String, colour: u32, is_overflow: bool) -> Self {
        static NAMELESS: AtomicU64 = AtomicU64::new(0);
        let label = c_string(label);
        let named = Raw {
            name: label.as_ptr(),
            function: content.function.as_ptr(),
            file: content.file.as_ptr(),
            line: content.line,
            color: colour,
        };
        let is_nameless = label == content.function && count_below(&NAMELESS, MAX_NAMELESS);
        let name = std::ptr::null();
        Self(Box::leak(Box::new(Interned {
            for_host: if is_nameless {
                Raw { name, ..named }
            } else {
                named
            },
            for_gpu: is_nameless.then_some(named),
            is_overflow,
            label,
            content,
            plot: OnceCell::new(),
        })))
    }

    /// Whether this location is shared by all the kernels that came too late for their own.
    #[inline]
    pub(super) fn is_overflow(self) -> bool {
        self.0.is_overflow
    }

    #[inline]
    pub(super) fn for_host(self) -> &'static Raw {
        &self.0.for_host
    }

    #[inline]
    pub(super) fn for_gpu(self) -> u64 {
        let raw = self.0.for_gpu.as_ref().unwrap_or(&self.0.for_host);
        std::ptr::from_ref(raw).expose_provenance() as u64
    }

    /// The name of this kernel's plot. The first call makes it from the label.
    pub(super) fn plot_name(self, make: impl FnOnce(&str) -> CString) -> &'static CStr {
        let label = self.0.label.to_str().unwrap_or_default();
        let distinctive = label.split(" | ").next().unwrap_or(label);
        self.0.plot.get_or_init(|| make(distinctive))
    }
}

pub(super) fn c_string(text: String) -> CString {
    CString::new(text).expect("printable text and the paths of real files hold no NUL")
}

/// What a zone of the kernel called `name` is labelled.
pub(super) fn label(name: &str) -> String {
    distinctive_first(&shortened(name))
}

/// A name that Tracy can take. A long one keeps both its ends, and a hash that keeps it distinct.
pub(super) fn shortened(name: &str) -> String {
    if name.len() <= MAX_NAME {
        return printable(name, MAX_NAME);
    }
    let head = printable(clip(name, MAX_NAME / 2), MAX_NAME);
    let tail = &name[name.ceil_char_boundary(name.len() - MAX_NAME / 3)..];
    let hash = xxh3_64(name.as_bytes()) as u32;
    format!("{head}...#{hash:08x}...{}", printable(tail, MAX_NAME))
}

/// The viewer clips labels on the right, and searches nothing else. So IREE's `main_dispatch_3_matmul`
/// becomes `matmul #3 | main_dispatch_3_matmul`.
fn distinctive_first(name: &str) -> String {
    let distinctive = name.match_indices("_dispatch_").find_map(|(at, marker)| {
        let (number, rest) = name[at + marker.len()..].split_once('_')?;
        let is_iree = number.parse::<u32>().is_ok() && !rest.is_empty();
        is_iree.then(|| format!("{rest} #{number} | {name}"))
    });
    distinctive.unwrap_or_else(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::label;

    #[test]
    fn labels_put_the_distinctive_part_of_iree_names_first() {
        assert_eq!(
            label("main_dispatch_3_matmul_32x384_f32"),
            "matmul_32x384_f32 #3 | main_dispatch_3_matmul_32x384_f32"
        );
        let nested = label("a_dispatch_b_dispatch_12_add_dispatch_x");
        assert!(nested.starts_with("add_dispatch_x #12 | "), "{nested}");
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
