//! Zones on the calling thread.
//!
//! Tracy can end only a thread's innermost zone, and only while the thread has its queue. Guards keep
//! neither rule, so the open zones are listed here, and a guard holds only a number.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;

use once_cell::sync::Lazy;
use tracy_client::sys;

use super::gate::Pass;
use super::location::{Location, label};
use super::state::State;
use crate::event::{Facts, KernelInfo, MAX_TEXT};
use crate::text::{append_clipped, clip};

static CONTINUED: Lazy<Location> = Lazy::new(|| Location::of_our_own("(continued)"));
static COUNTERS: Lazy<Location> = Lazy::new(|| Location::of_our_own("counters"));

/// An open zone. It cannot leave its thread, since ending it elsewhere stops the capture.
pub(crate) struct HostZone(NonZeroU64, PhantomData<*mut ()>);

struct OpenZone {
    number: NonZeroU64,
    context: sys::___tracy_c_zone_context,
    kernel: Option<&'static KernelInfo>,
}

/// Ends a thread's zones when the thread ends.
struct Closer;

thread_local! {
    /// These have no destructor, so that they stay in reach while other thread-locals are destroyed.
    static OPEN: RefCell<ManuallyDrop<Vec<OpenZone>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
    static TEXT: Cell<ManuallyDrop<String>> = const { Cell::new(ManuallyDrop::new(String::new())) };
    static NEXT_NUMBER: Cell<NonZeroU64> = const { Cell::new(NonZeroU64::MIN) };
    static CLOSER: Closer = const { Closer };
}

/// Unlike `with_borrow_mut`, this is inlined. It cannot fail, since the list has no destructor.
#[inline(always)]
fn with_open(act: impl FnOnce(&mut Vec<OpenZone>)) {
    let _ = OPEN.try_with(|open| act(&mut open.borrow_mut()));
}

impl Pass {
    /// Begins a launch's zone. Its text has the kernel's tag, the caller's text and the facts.
    #[inline(always)]
    pub(crate) fn begin(
        self,
        location: Location,
        kernel: &'static KernelInfo,
        facts: &Facts,
        text: Option<&dyn fmt::Display>,
    ) -> HostZone {
        let has_facts = !facts.shape.is_empty() || facts.work.flops > 0 || facts.work.bytes > 0;
        if text.is_none() && !has_facts && kernel.tag.is_empty() && !location.is_overflow() {
            return self.open(location, Some(kernel));
        }
        self.begin_described(location, kernel, &{ *facts }, text)
    }

    fn begin_described(
        self,
        location: Location,
        kernel: &'static KernelInfo,
        facts: &Facts,
        text: Option<&dyn fmt::Display>,
    ) -> HostZone {
        let mut lines = ManuallyDrop::into_inner(TEXT.take());
        describe(&mut lines, kernel, facts, text);
        let zone = self.open_with_text(location, Some(kernel), &lines);
        // The caller's text may have launched a kernel, which left a buffer of its own.
        drop(ManuallyDrop::into_inner(
            TEXT.replace(ManuallyDrop::new(lines)),
        ));
        zone
    }

    /// Shows counters in a zone of their own, since the viewer groups a kernel's zones by their text.
    pub(crate) fn show_counters(self, text: &str) {
        self.open_with_text(*COUNTERS, None, text);
    }

    #[inline(always)]
    fn open(self, location: Location, kernel: Option<&'static KernelInfo>) -> HostZone {
        let zone = OpenZone::begin(NEXT_NUMBER.get(), location, kernel);
        let number = NEXT_NUMBER.replace(zone.number.saturating_add(1));
        // The gate's farewell is arranged first, so that the closer comes before it.
        drop(self);
        with_open(|open| {
            if open.len() == open.capacity() {
                grow(open);
            }
            open.push(zone);
        });
        HostZone(number, PhantomData)
    }

    /// `text` must be at most a few times [`MAX_TEXT`].
    pub(super) fn open_with_text(
        self,
        location: Location,
        kernel: Option<&'static KernelInfo>,
        text: &str,
    ) -> HostZone {
        self.charge(text.len());
        let opened = self.open(location, kernel);
        with_open(|open| {
            let zone = open.last().expect("it has just been opened");
            if location.is_overflow() {
                zone.name_after_kernel();
            }
            if !text.is_empty() {
                // SAFETY: the zone is open on this thread. Tracy copies the text, which is short enough.
                unsafe {
                    sys::___tracy_emit_zone_text(zone.context, text.as_ptr().cast(), text.len())
                };
            }
        });
        opened
    }
}

#[cold]
fn grow(open: &mut Vec<OpenZone>) {
    let _ = CLOSER.try_with(|_| ());
    open.reserve(1);
}

fn describe(out: &mut String, kernel: &KernelInfo, facts: &Facts, text: Option<&dyn fmt::Display>) {
    let end_line = |out: &mut String| {
        if !out.is_empty() {
            out.push('\n');
        }
    };
    out.clear();
    out.reserve(2 * MAX_TEXT + 256);
    out.push_str(clip(&kernel.tag, MAX_TEXT));
    if let Some(text) = text {
        end_line(out);
        append_clipped(out, text, out.len() + MAX_TEXT);
    }
    let mut number = itoa::Buffer::new();
    for (axis, &extent) in facts.shape.extents().iter().enumerate() {
        if axis == 0 {
            end_line(out);
        }
        out.push_str(if axis == 0 { "shape " } else { "x" });
        out.push_str(number.format(extent));
    }
    for (amount, unit) in [(facts.work.flops, " FLOPs"), (facts.work.bytes, " bytes")] {
        if amount > 0 {
            end_line(out);
            out.push_str(number.format(amount));
            out.push_str(unit);
        }
    }
}

impl OpenZone {
    #[inline]
    fn begin(number: NonZeroU64, at: Location, kernel: Option<&'static KernelInfo>) -> Self {
        // SAFETY: a location exists only once Tracy has started, and lives for ever.
        let context = unsafe { sys::___tracy_emit_zone_begin(at.for_host(), 1) };
        Self {
            number,
            context,
            kernel,
        }
    }

    /// For a zone whose location is not the kernel's own.
    #[cold]
    fn name_after_kernel(&self) {
        let name = label(self.kernel.map_or("", KernelInfo::label));
        // SAFETY: the zone is open on this thread. Tracy copies the name, which is short enough.
        unsafe { sys::___tracy_emit_zone_name(self.context, name.as_ptr().cast(), name.len()) };
    }

    #[inline]
    fn end(&self) {
        if !State::Forked.is_current() {
            // SAFETY: the zone is the innermost of this thread, and has just left the list.
            unsafe { sys::___tracy_emit_zone_end(self.context) };
        }
    }
}

impl Drop for HostZone {
    #[inline(always)]
    fn drop(&mut self) {
        with_open(|open| match open.pop_if(|zone| zone.number == self.0) {
            Some(innermost) => innermost.end(),
            None => end_out_of_order(open, self.0),
        });
    }
}

/// The zones inside this one end with it. If that is only one, as when a guard is reassigned, a second
/// zone shows the rest of it.
#[cold]
fn end_out_of_order(open: &mut Vec<OpenZone>, number: NonZeroU64) {
    let Ok(at) = open.binary_search_by_key(&number, |zone| zone.number) else {
        return;
    };
    let displaced = match &open[at + 1..] {
        [only] if State::Flowing.is_current() => Some((only.number, only.kernel)),
        _ => None,
    };
    open.drain(at..).rev().for_each(|zone| zone.end());
    if let Some((number, kernel)) = displaced {
        let rest = OpenZone::begin(number, *CONTINUED, kernel);
        rest.name_after_kernel();
        open.push(rest);
    }
}

impl Drop for Closer {
    fn drop(&mut self) {
        let open = ManuallyDrop::into_inner(OPEN.take());
        open.iter().rev().for_each(OpenZone::end);
        drop(ManuallyDrop::into_inner(TEXT.take()));
    }
}
