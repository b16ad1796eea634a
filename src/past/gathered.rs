//! What a [`Batch`](super::Batch) holds when it measures.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::layout::{Extras, Happening, What};
use super::track::TrackData;
use crate::clock::{LIMIT, ns_of};
use crate::event::{Loss, MAX_TEXT, Shape};
use crate::profiler::engine::{Late, SubmissionData};
use crate::profiler::{Memory, Profiler, Zone};
use crate::text::append_clipped;

pub(super) struct Gathered {
    /// Each track's intervals, by the address of its layout.
    tracks: IndexMap<usize, (TrackData, Vec<Happening>), RandomState>,
    /// The texts of the intervals, one after another.
    texts: String,
    /// Each change of memory in use, with its time.
    memory: Vec<(u64, Memory, u64)>,
    profiler: Profiler,
}

impl Gathered {
    pub(super) fn new(profiler: &Profiler) -> Self {
        Self {
            tracks: IndexMap::default(),
            texts: String::new(),
            memory: Vec::new(),
            profiler: profiler.clone(),
        }
    }

    #[inline]
    pub(super) fn launch(
        &mut self,
        track: &TrackData,
        zone: Zone<'_>,
        times: Range<Duration>,
        submission: SubmissionData,
        extras: Extras,
    ) {
        let (kernel, details) = zone.parts();
        self.profiler.fix_name(kernel);
        let launch = track.late(zone, submission);
        if times.end < times.start {
            launch.lose_if_wanted(Loss::ReversedTime);
        } else if ns_of(times.end) == LIMIT as u64 {
            launch.lose_if_wanted(Loss::ImpossibleTime);
        } else if launch.is_launch() {
            self.add(track, What::Launch(launch, extras), times, details.text);
        }
    }

    #[inline]
    pub(super) fn call(
        &mut self,
        track: &TrackData,
        zone: Zone<'_>,
        times: Range<Duration>,
        submission: SubmissionData,
    ) -> SubmissionData {
        let (called, (name, details)) = (submission.after_call(ns_of(times.end)), zone.parts());
        if !called.is_paused {
            let call = What::Call(Late::new(name, details, called));
            self.add(track, call, times, details.text);
        }
        called
    }

    pub(super) fn visit(
        &mut self,
        track: &TrackData,
        shape: &[usize],
        times: Range<Duration>,
        submission: SubmissionData,
    ) {
        if !submission.is_paused {
            let visit = What::Visit(submission, Shape::new(shape));
            self.add(track, visit, times, None);
        }
    }

    pub(super) fn memory(&mut self, memory: Memory, time: Duration, bytes: u64) {
        self.memory.push((ns_of(time), memory, bytes));
    }

    #[inline]
    fn add(
        &mut self,
        track: &TrackData,
        what: What,
        times: Range<Duration>,
        text: Option<&dyn std::fmt::Display>,
    ) {
        let text_start = self.texts.len();
        if let Some(text) = text.filter(|_| self.profiler.recorder().has_trace()) {
            append_clipped(&mut self.texts, text, text_start + MAX_TEXT);
        }
        let entry = self.tracks.entry(Arc::as_ptr(&track.layout).addr());
        let (_, happenings) = entry.or_insert_with(|| (track.clone(), Vec::new()));
        happenings.push(Happening {
            what,
            times_ns: ns_of(times.start)..ns_of(times.end.max(times.start)),
            text: text_start..self.texts.len(),
        });
    }

    pub(super) fn deliver(&mut self) {
        for (_, (track, mut happenings)) in self.tracks.drain(..) {
            track.layout.lock().record(&mut happenings, &self.texts);
        }
        self.texts.clear();
        self.memory.sort_by_key(|&(at_ns, ..)| at_ns);
        for (at_ns, Memory((recorder, gauge)), bytes) in self.memory.drain(..) {
            recorder.change_memory(gauge, Some(at_ns), |_| bytes);
        }
    }
}

impl Drop for Gathered {
    fn drop(&mut self) {
        self.deliver();
    }
}
