//! The Chrome trace format, which Perfetto opens.

use std::io::Write;

use super::chunk::{Chunk, Entry, Slice};
use crate::event::{Clock, CounterValues};

/// What a trace that was cut short lacks.
pub(crate) const CLOSING: &[u8] = b"\n]}\n";

/// The events that begin in some formatted text, without those that only name a lane or the program.
pub(crate) fn count_events(text: &[u8]) -> u64 {
    let names_something = |line: &&[u8]| line.windows(8).any(|it| it == br#""ph":"M""#);
    let lines = text.split(|&byte| byte == b'\n').skip(1);
    lines.filter(|line| !names_something(line)).count() as u64
}

/// Formats a chunk, an event at a time.
pub(crate) struct Formatter {
    pid: u64,
    pub(crate) chunk: Chunk,
    next: usize,
}

impl Formatter {
    pub(crate) fn new(chunk: Chunk) -> Self {
        let pid = std::process::id().into();
        Self {
            pid,
            chunk,
            next: 0,
        }
    }

    /// The opening holds one event, so that every other begins with a comma.
    pub(crate) fn opening(&self, program: &str) -> Vec<u8> {
        let mut opening = br#"{"displayTimeUnit":"ns","traceEvents":["#.to_vec();
        Json(&mut opening)
            .number("\n{\"ph\":\"M\",\"pid\":", self.pid)
            .text(r#","name":"process_name","args":{"name":"#, program)
            .raw("}}");
        opening
    }

    /// The events of the chunk that have not been formatted.
    pub(crate) fn events_left(&self) -> u64 {
        self.chunk.events_from(self.next)
    }

    /// Appends the next event to `out`. If none is left, empties the chunk and returns `false`.
    pub(crate) fn format_next(&mut self, out: &mut Vec<u8>) -> bool {
        let (counters, entry) = match &self.chunk.entries[self.next..] {
            [Entry::Counters(counters), entry, ..] => (counters, entry),
            [entry, ..] => (&CounterValues::default(), entry),
            [] => {
                self.chunk.clear();
                self.next = 0;
                return false;
            }
        };
        self.next += if counters.is_empty() { 1 } else { 2 };
        let mut json = Json(out);
        json.number(",\n{\"pid\":", self.pid);
        match entry {
            Entry::Lane(id, name) => json
                .number(r#","ph":"M","name":"thread_name","tid":"#, *id)
                .text(r#","args":{"name":"#, self.chunk.text(name)),
            Entry::Frame {
                lane,
                number,
                times_ns,
            } => json
                .number(r#","ph":"X","cat":"frame","name":"frame","tid":"#, *lane)
                .time(r#","ts":"#, times_ns.start)
                .time(r#","dur":"#, times_ns.end.saturating_sub(times_ns.start))
                .number(r#","args":{"number":"#, *number),
            Entry::Memory { name, at_ns, bytes } => json
                .text(r#","ph":"C","name":"#, name)
                .time(r#","ts":"#, *at_ns)
                .number(r#","args":{"bytes":"#, *bytes),
            Entry::Slice(slice) => json.slice(slice, &self.chunk, counters),
            Entry::Counters(_) => unreachable!("a slice follows its counters"),
        }
        .raw("}}");
        true
    }
}

/// Each method appends some punctuation and keys, and then a value.
struct Json<'a>(&'a mut Vec<u8>);

impl Json<'_> {
    fn slice(&mut self, slice: &Slice, chunk: &Chunk, counters: &CounterValues) -> &mut Self {
        let kernel = slice.kernel;
        let category = match kernel.is_region {
            true => "region",
            false => slice.clock.name(),
        };
        self.number(r#","ph":"X","tid":"#, slice.lane)
            .time(r#","ts":"#, slice.start_ns)
            .time(r#","dur":"#, slice.duration_ns)
            .text(r#","cat":"#, category)
            .text(r#","name":"#, kernel.label());
        if slice.call != 0 {
            self.number(r#","bind_id":"#, slice.call)
                .raw(match slice.clock {
                    Clock::Host => r#","flow_out":true"#,
                    Clock::Device => r#","flow_in":true"#,
                });
        }
        self.text(r#","args":{"file":"#, &kernel.file)
            .number(r#","line":"#, kernel.line.into());
        if !kernel.tag.is_empty() {
            self.text(r#","tag":"#, &kernel.tag);
        }
        // On the host, the slices of the regions lie around the launch.
        if let Some(region) = slice.region.filter(|_| slice.clock == Clock::Device) {
            self.text(r#","region":"#, &region.path().join(" / "));
        }
        if !slice.shape.is_empty() {
            let _ = write!(self.0, r#","shape":"{}""#, chunk.shape(&slice.shape));
        }
        if let Some([x, y, z]) = slice.workgroups {
            self.number(r#","workgroups":["#, x.into())
                .number(",", y.into())
                .number(",", z.into())
                .raw("]");
        }
        if let Some((buffer, index)) = slice.command {
            self.number(r#","command_buffer":"#, buffer)
                .number(r#","command_index":"#, index.into());
        }
        if slice.work.flops > 0 {
            self.number(r#","flops":"#, slice.work.flops);
        }
        if slice.work.bytes > 0 {
            self.number(r#","bytes":"#, slice.work.bytes);
        }
        if !slice.text.is_empty() {
            self.text(r#","text":"#, chunk.text(&slice.text));
        }
        for (counter, value) in counters.iter() {
            self.text(",", counter.name()).number(":", value);
        }
        self
    }

    fn raw(&mut self, json: &str) -> &mut Self {
        self.0.extend_from_slice(json.as_bytes());
        self
    }

    fn number(&mut self, before: &str, number: u64) -> &mut Self {
        self.raw(before).raw(itoa::Buffer::new().format(number))
    }

    /// In microseconds, as the format has it, with three decimals.
    fn time(&mut self, before: &str, ns: u64) -> &mut Self {
        self.number(before, ns / 1000)
            .raw(".")
            .raw(&itoa::Buffer::new().format(1000 + ns % 1000)[1..])
    }

    fn text(&mut self, before: &str, text: &str) -> &mut Self {
        self.raw(before);
        serde_json::to_writer(&mut *self.0, text).expect("memory takes every write");
        self
    }
}
