//! The Chrome trace format, which Perfetto opens.

use foldhash::HashMap;

use super::chunk::{Chunk, Entry, Slice};
use crate::event::{Clock, CounterValues, Form, KernelInfo, Region};

/// What follows the last event.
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
    fixed: FixedTexts,
    /// How many whole visits have been formatted, which numbers the next.
    visits: u64,
}

/// The JSON that is the same in all the events of a kernel, or of a region, by its address.
#[derive(Default)]
struct FixedTexts {
    by_address: HashMap<usize, Box<[u8]>>,
    bytes: usize,
}

impl FixedTexts {
    /// Past this size they are dropped, and formatted again as they are needed.
    const MAX_BYTES: usize = 8 << 20;

    fn of<T>(&mut self, subject: &'static T, format: fn(&mut Json<'_>, &T)) -> &[u8] {
        if self.bytes > Self::MAX_BYTES {
            *self = Self::default();
        }
        let entry = self.by_address.entry(std::ptr::from_ref(subject).addr());
        entry.or_insert_with(|| {
            let mut text = Vec::new();
            format(&mut Json(&mut text), subject);
            self.bytes += text.len() + size_of::<(usize, Box<[u8]>)>();
            text.into()
        })
    }
}

/// A kernel's name, and the opening of the event's arguments with its file, line and tag.
fn name_and_origin(json: &mut Json<'_>, kernel: &KernelInfo) {
    json.text(r#","name":"#, kernel.label())
        .text(r#","args":{"file":"#, &kernel.file)
        .number(r#","line":"#, kernel.line.into());
    if !kernel.tag.is_empty() {
        json.text(r#","tag":"#, &kernel.tag);
    }
    if kernel.is_call {
        json.raw(r#","call":true"#);
    }
}

fn region_path(json: &mut Json<'_>, region: &Region) {
    json.text(r#","region":"#, &region.path().join(" / "));
}

impl Formatter {
    pub(crate) fn new(chunk: Chunk) -> Self {
        Self {
            pid: crate::process::program_id().into(),
            chunk,
            next: 0,
            fixed: FixedTexts::default(),
            visits: 0,
        }
    }

    /// The opening holds one event, so that every other begins with a comma.
    pub(crate) fn opening(&self, program: &str, is_filtered: bool) -> Vec<u8> {
        let mut opening = br#"{"displayTimeUnit":"ns","#.to_vec();
        if is_filtered {
            opening.extend(br#""otherData":{"filtered":true},"#);
        }
        Json(&mut opening)
            .raw(r#""traceEvents":["#)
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
            [Entry::Counters(counters), entry, ..] => (Some(counters), entry),
            [entry, ..] => (None, entry),
            [] => {
                self.chunk.clear();
                self.next = 0;
                return false;
            }
        };
        self.next += 1 + usize::from(counters.is_some());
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
            // Visits overlap, so each is a pair of asynchronous events, which viewers lay out themselves.
            Entry::Slice(visit) if visit.form == Form::WholeVisit => {
                self.visits += 1;
                json.visit_edge("b", self.visits)
                    .slice(visit, &self.chunk, counters, &mut self.fixed)
                    .number("}},\n{\"pid\":", self.pid)
                    .visit_edge("e", self.visits)
                    .time(
                        r#","cat":"region","ts":"#,
                        visit.start_ns + visit.duration_ns,
                    )
                    .text(r#","name":"#, visit.kernel.label())
                    .raw(r#","args":{"#)
            }
            Entry::Slice(slice) => {
                json.raw(r#","ph":"X""#)
                    .slice(slice, &self.chunk, counters, &mut self.fixed)
            }
            Entry::Counters(_) => unreachable!("a slice follows its counters"),
        }
        .raw("}}");
        true
    }
}

/// Each method appends some punctuation and keys, and then a value.
struct Json<'a>(&'a mut Vec<u8>);

impl Json<'_> {
    fn slice(
        &mut self,
        slice: &Slice,
        chunk: &Chunk,
        counters: Option<&CounterValues>,
        fixed: &mut FixedTexts,
    ) -> &mut Self {
        let kernel = slice.kernel;
        let category = match slice.form {
            Form::Stretch => "context",
            _ if kernel.is_region => "region",
            _ => slice.clock.name(),
        };
        self.number(r#","tid":"#, slice.lane)
            .time(r#","ts":"#, slice.start_ns)
            .time(r#","dur":"#, slice.duration_ns)
            .raw(r#","cat":""#)
            .raw(category)
            .raw("\"");
        if slice.call != 0 {
            self.number(r#","bind_id":"#, slice.call)
                .raw(match slice.clock {
                    Clock::Host => r#","flow_out":true"#,
                    Clock::Device => r#","flow_in":true"#,
                });
        }
        self.0.extend_from_slice(fixed.of(kernel, name_and_origin));
        // A slice that nests on a thread has the slices of its regions around it.
        if let Some(region) = slice
            .region
            .filter(|_| slice.clock == Clock::Device || slice.form != Form::Nested)
        {
            self.0.extend_from_slice(fixed.of(region, region_path));
        }
        if let [first, others @ ..] = chunk.extents(&slice.shape) {
            self.number(r#","shape":""#, *first as u64);
            for &extent in others {
                self.number("x", extent as u64);
            }
            self.raw("\"");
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
        for (counter, value) in counters.into_iter().flat_map(CounterValues::iter) {
            self.text(",", counter.name()).number(":", value);
        }
        self
    }

    fn visit_edge(&mut self, phase: &str, id: u64) -> &mut Self {
        self.text(r#","ph":"#, phase)
            .number(r#","id2":{"local":""#, id)
            .raw("\"}")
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
        self.number(before, ns / 1000);
        let digit = |unit| b'0' + (ns / unit % 10) as u8;
        self.0
            .extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
        self
    }

    fn text(&mut self, before: &str, text: &str) -> &mut Self {
        self.raw(before);
        serde_json::to_writer(&mut *self.0, text).expect("memory takes every write");
        self
    }
}
