//! A Chrome trace file, written as a stream.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use parking_lot::Mutex;

use super::{Interval, Sink};

/// Tracks are spread over this many buffers, so that threads meet only to write a full one.
const BUFFERS: usize = 64;
const WRITE_AT: usize = 32 * 1024;

/// A buffer forgets the tracks that it has named at this many. Naming one again does no harm.
const MAX_NAMED: usize = 1024;

#[derive(Default)]
#[repr(align(128))]
struct Buffer {
    events: Vec<u8>,
    named: HashSet<u64>,
}

pub(crate) struct TraceFile {
    name: String,
    pid: u32,
    file: Mutex<File>,
    buffers: [Mutex<Buffer>; BUFFERS],
}

impl TraceFile {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        let pid = std::process::id();
        let mut file = File::create(path)?;
        // With one event here, every other begins with a comma, whichever buffer is written first.
        let opening = format!(
            r#"{{"displayTimeUnit":"ns","traceEvents":[
{{"ph":"M","pid":{pid},"name":"process_name","args":{{"name":"kernelscope"}}}}"#
        );
        file.write_all(opening.as_bytes())?;
        Ok(Self {
            name: path.display().to_string(),
            pid,
            file: Mutex::new(file),
            buffers: std::array::from_fn(|_| Mutex::default()),
        })
    }

    fn write_out(&self, events: &mut Vec<u8>) -> io::Result<()> {
        // A forked child shares the file, and has a copy of the parent's events.
        if std::process::id() == self.pid {
            self.file.lock().write_all(events)?;
        }
        events.clear();
        Ok(())
    }
}

impl Sink for TraceFile {
    fn interval(&self, interval: &Interval<'_>) -> io::Result<()> {
        let (pid, tid) = (self.pid, interval.track_id());
        let Buffer { events, named } = &mut *self.buffers[tid as usize % BUFFERS].lock();
        if !named.contains(&tid) {
            if named.len() == MAX_NAMED {
                named.clear();
            }
            named.insert(tid);
            events.reserve((2 * WRITE_AT).saturating_sub(events.len()));
            write!(
                events,
                ",\n{{\"ph\":\"M\",\"pid\":{pid},\"tid\":{tid},\"name\":\"thread_name\""
            )?;
            write_text(events, r#","args":{"name":"#, interval.track())?;
            events.write_all(b"}}")?;
        }
        write!(events, ",\n{{\"ph\":\"X\",\"pid\":{pid},\"tid\":{tid}")?;
        write_fields(events, interval)?;
        if events.len() >= WRITE_AT {
            self.write_out(events)?;
        }
        Ok(())
    }

    fn finish(&self) -> io::Result<()> {
        for buffer in &self.buffers {
            self.write_out(&mut buffer.lock().events)?;
        }
        self.file.lock().write_all(b"\n]}\n")
    }

    fn name(&self) -> &str {
        &self.name
    }
}

/// The rest of a complete event, written in place so that a launch allocates nothing.
fn write_fields(out: &mut Vec<u8>, interval: &Interval<'_>) -> io::Result<()> {
    for (key, ns) in [("ts", interval.0.start_ns), ("dur", interval.0.duration_ns)] {
        write!(out, r#","{key}":{}.{:03}"#, ns / 1000, ns % 1000)?;
    }
    write_text(out, r#","cat":"#, interval.clock().name())?;
    write_text(out, r#","name":"#, interval.name())?;
    write_text(out, r#","args":{"file":"#, interval.file())?;
    write!(out, r#","line":{}"#, interval.line())?;
    if let Some([x, y, z]) = interval.workgroups() {
        write!(out, r#","workgroups":[{x},{y},{z}]"#)?;
    }
    if let Some((buffer, index)) = interval.command() {
        write!(out, r#","command_buffer":{buffer},"command_index":{index}"#)?;
    }
    let work = [("flops", interval.flops()), ("bytes", interval.bytes())];
    let work = work
        .into_iter()
        .filter_map(|(key, amount)| Some((key, amount?)));
    for (key, value) in work.chain(
        interval
            .counters()
            .map(|(counter, value)| (counter.name(), value)),
    ) {
        write!(out, r#","{key}":{value}"#)?;
    }
    out.write_all(b"}}")
}

fn write_text(out: &mut Vec<u8>, before: &str, text: &str) -> io::Result<()> {
    out.write_all(before.as_bytes())?;
    Ok(serde_json::to_writer(out, text)?)
}
