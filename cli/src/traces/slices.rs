//! A trace's content, in 40 bytes for each slice, whichever tool wrote it.

use std::ops::Range;

use anyhow::{Result, ensure};
use foldhash::fast::RandomState;
use indexmap::{Equivalent, IndexMap};
use kernelscope::Counter;
use kernelscope::internal::statistics::RunHeader;

use super::event::{Args, json, value};

/// The most launches, calls and visits that a trace may have. They take 4 GB.
const MAX_SLICES: usize = 100_000_000;

/// The `path` of a slice for which the trace gives none.
pub const NONE: u32 = u32::MAX;

/// A launch, a call or a visit. Its numbers are indexes into the tables of [`Slices`].
#[derive(Clone)]
pub struct Slice {
    pub times_ns: Range<i64>,
    /// The number that ties a call to its launches, or 0.
    pub link: u64,
    pub subject: u32,
    pub track: u32,
    pub facts: u32,
    /// The path of its regions, if the trace gives one. Otherwise they follow from how slices nest.
    pub path: u32,
}

/// What a slice is of.
#[derive(Clone, Default)]
pub struct Subject {
    pub role: Role,
    pub name: String,
    pub file: String,
    pub line: u32,
    pub tag: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Role {
    #[default]
    Launch,
    /// The host's side of a launch on a device. It has a row, but the launch is counted over there.
    Enqueue,
    Call,
    Region,
    /// A visit that may have moved between threads, and so nests with nothing.
    WholeVisit,
    /// A stretch in which a thread ran in the regions of its path. It is no visit.
    Context,
}

#[derive(Clone, Default)]
pub struct TrackFacts {
    pub name: String,
    pub is_device: bool,
}

#[derive(Clone, Default)]
pub struct Facts {
    pub shape: Vec<usize>,
    pub workgroups: Option<[u32; 3]>,
    pub flops: u64,
    pub bytes: u64,
}

/// One counter's value in one launch. Nearly all values differ, so they are no [`Facts`].
pub struct Counted {
    pub start_ns: i64,
    pub subject: u32,
    pub counter: Counter,
    pub value: u64,
}

#[derive(Default)]
pub struct Slices {
    pub host: Vec<Slice>,
    pub device: Vec<Slice>,
    pub frames: Vec<Range<i64>>,
    pub counted: Vec<Counted>,
    /// The time, the memory and the bytes of each change.
    pub memory_changes: Vec<(i64, u32, u64)>,
    /// The launches that the trace has no time for.
    pub untimed: u64,
    /// The start of the trace's first event, of whatever kind.
    pub first_ns: Option<i64>,
    pub header: RunHeader,
    pub subjects: Table<Subject>,
    pub tracks: Table<TrackFacts>,
    pub facts: Table<Facts>,
    pub paths: Table<Vec<String>>,
    pub memories: Table<String>,
}

impl Slices {
    pub fn note_time(&mut self, ns: i64) {
        self.first_ns = Some(self.first_ns.map_or(ns, |first_ns| first_ns.min(ns)));
    }

    /// The index of the facts that an event's arguments give.
    pub fn facts_of(&mut self, args: &Args<'_>) -> u32 {
        let fields = [args.shape, args.workgroups, args.flops, args.bytes];
        self.facts.index(&fields.map(json), || {
            let shape = value::<&str>(args.shape).unwrap_or_default().split('x');
            Facts {
                shape: shape.map_while(|extent| extent.parse().ok()).collect(),
                workgroups: value(args.workgroups),
                flops: value(args.flops).unwrap_or(0),
                bytes: value(args.bytes).unwrap_or(0),
            }
        })
    }

    pub fn add(&mut self, slice: Slice, is_on_device: bool) -> Result<()> {
        let count = self.host.len() + self.device.len();
        ensure!(
            count < MAX_SLICES,
            "it has over {MAX_SLICES} launches, calls and visits"
        );
        self.note_time(slice.times_ns.start);
        if is_on_device {
            self.tracks.rows[slice.track as usize].is_device = true;
            self.device.push(slice);
        } else {
            self.host.push(slice);
        }
        Ok(())
    }
}

/// Numbers the distinct values of some fields of the events. Each is parsed once, when it is first seen.
pub struct Table<T> {
    pub rows: IndexMap<Box<[Box<str>]>, T, RandomState>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        let rows = IndexMap::default();
        Self { rows }
    }
}

/// A key of a table that borrows its texts. It hashes as the owned key does.
#[derive(Hash)]
struct Fields<'a>(&'a [&'a str]);

impl Equivalent<Box<[Box<str>]>> for Fields<'_> {
    fn equivalent(&self, key: &Box<[Box<str>]>) -> bool {
        key.iter().map(|field| &**field).eq(self.0.iter().copied())
    }
}

impl<T> Table<T> {
    /// The index of the row for these fields. `parse` makes the row if it is new.
    pub fn index(&mut self, fields: &[&str], parse: impl FnOnce() -> T) -> u32 {
        let known = self.rows.get_index_of(&Fields(fields));
        let key = || fields.iter().map(|&field| field.into()).collect();
        known.unwrap_or_else(|| self.rows.insert_full(key(), parse()).0) as u32
    }
}
