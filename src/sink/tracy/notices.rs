//! What Tracy gets besides zones: frames, plots, messages and the application's description.

use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::sync::atomic::AtomicU64;

use once_cell::sync::{Lazy, OnceCell};
use parking_lot::Mutex;
use tracy_client::sys;

use super::gate::{Pass, Tracy, count_below};
use super::location::{Location, c_string, shortened};
use crate::event::{Counter, MAX_TEXT};
use crate::text::{clip, printable};

/// Messages and descriptions are exempt from the backlog, so there are at most this many of each.
const MAX_NOTICES: u64 = 1_000;

/// The name of a plot of memory in use. Tracy knows a plot by its name's address.
#[derive(Default)]
pub(crate) struct MemoryPlot(OnceCell<CString>);

impl Tracy {
    pub(crate) fn warn(self, message: &str) {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        if let Some(_pass) = self.exempt()
            && count_below(&COUNT, MAX_NOTICES)
        {
            let text = format!("kernelscope: {}", clip(message, MAX_TEXT));
            let severity = sys::TracyMessageSeverity_TracyMessageSeverityWarning as i8;
            // SAFETY: the pass shows that Tracy runs. It copies the text, which is short enough.
            unsafe {
                sys::___tracy_emit_logString(severity, 0, 0, text.len(), text.as_ptr().cast())
            };
        }
    }

    /// Adds a line to the viewer's Info window, unless it is there already.
    pub(crate) fn describe(self, line: &str) {
        static LINES: Lazy<Mutex<HashSet<String>>> = Lazy::new(Mutex::default);
        let Some(_pass) = self.exempt() else { return };
        let (line, mut lines) = (printable(line, MAX_TEXT), LINES.lock());
        if (lines.len() as u64) < MAX_NOTICES && lines.insert(line.clone()) {
            // SAFETY: the pass shows that Tracy runs. It copies the text, which is short enough.
            unsafe { sys::___tracy_emit_message_appinfo(line.as_ptr().cast(), line.len()) };
        }
    }
}

impl Pass {
    pub(crate) fn end_frame(self) {
        // SAFETY: the pass shows that Tracy runs, and a null name means the default set of frames.
        unsafe { sys::___tracy_emit_frame_mark(std::ptr::null()) }
    }

    pub(crate) fn plot_memory(self, plot: &'static MemoryPlot, name: &str, bytes: u64) {
        let format = sys::TracyPlotFormatEnum_TracyPlotFormatMemory;
        let name = (plot.0).get_or_init(|| self.new_plot(shortened(name), format, true));
        self.plot(name, bytes);
    }

    /// Adds a point to a kernel's plot of its device counter, since GPU zones can carry no text. The
    /// point lies at the present, and not at the launch, so the plot is not filled.
    pub(crate) fn plot_counter(self, kernel: Location, counter: Counter, value: u64) {
        let format = sys::TracyPlotFormatEnum_TracyPlotFormatNumber;
        let new = |label: &str| self.new_plot(format!("{counter}: {label}"), format, false);
        self.plot(kernel.plot_name(new), value);
    }

    fn new_plot(&self, name: String, format: u32, is_filled: bool) -> CString {
        let name = c_string(name);
        // SAFETY: the pass shows that Tracy runs, and both callers keep the name for ever. The
        // arguments ask for steps in the default colour.
        unsafe {
            sys::___tracy_emit_plot_config(name.as_ptr(), format as _, 1, is_filled.into(), 0)
        };
        name
    }

    fn plot(&self, name: &'static CStr, value: u64) {
        // SAFETY: the pass shows that Tracy runs, and the name lives for ever.
        unsafe { sys::___tracy_emit_plot_int(name.as_ptr(), value.try_into().unwrap_or(i64::MAX)) };
    }
}
