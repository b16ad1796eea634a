//! Zones on the calling thread.

use std::marker::PhantomData;

use tracy_client::sys;

use super::Location;
use super::call::in_register;
use super::location::{MAX_NAME, label};
use crate::text::clip;
use crate::tracy::MAX_TEXT;

/// An open zone. It cannot leave its thread, since ending it elsewhere stops the capture.
pub(crate) struct HostZone(sys::___tracy_c_zone_context, PhantomData<*mut ()>);

impl Location {
    #[inline]
    pub(crate) fn begin(self) -> HostZone {
        let begin = in_register!(sys::___tracy_emit_zone_begin, fn(_, _) -> _);
        // SAFETY: a location exists only once Tracy has started, and lives for ever.
        let context = unsafe { begin(self.as_ptr(), 1) };
        HostZone(context, PhantomData)
    }
}

impl HostZone {
    /// Adds a line to the zone's text.
    pub(crate) fn add_text(&self, text: &str) {
        let text = clip(text, MAX_TEXT);
        if !text.is_empty() {
            // SAFETY: the zone is open on this thread. Tracy copies the text, which is short enough.
            unsafe { sys::___tracy_emit_zone_text(self.0, text.as_ptr().cast(), text.len()) };
        }
    }

    /// Shows the kernel called `name` in place of the location's label.
    pub(crate) fn rename(&self, name: &str) {
        let label = label(&crate::text::printable(name, MAX_NAME));
        // SAFETY: the zone is open on this thread. Tracy copies the name, which is short enough.
        unsafe { sys::___tracy_emit_zone_name(self.0, label.as_ptr().cast(), label.len()) };
    }
}

impl Drop for HostZone {
    #[inline]
    fn drop(&mut self) {
        let end = in_register!(sys::___tracy_emit_zone_end, fn(_));
        // SAFETY: the zone was begun on this thread, and ends only here.
        unsafe { end(self.0) };
    }
}
