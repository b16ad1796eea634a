//! The file that `TRACE` names, which only ever grows by whole events.
//!
//! Perfetto refuses a trace without its closing brackets. So each write to a file on a disk ends with
//! them, and the next begins over them. A pipe gets them once, at the end.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::time::{Duration, Instant};

use super::destination::{Claim, Destination};
use crate::process;
use crate::sink::trace::{CLOSING, Formatter, Trace, count_events};

/// Formatted events are written once there are this many bytes of them.
const WRITE_AT: usize = 64 * 1024;

/// SIGKILL can stop a write between two pages of the file, so no event that fits in one spans two.
const PAGE: usize = 4096;

/// How long the end of the run waits for the reader of a pipe to take the last events.
const MAX_LAST_WAIT: Duration = Duration::from_secs(3);

pub(super) struct TraceFile {
    pub(super) destination: Destination,
    trace: &'static Trace,
    claim: Option<Claim>,
    formatter: Formatter,
    /// The buffer to take next.
    turn: usize,
    /// Formatted, but not written yet.
    unwritten: Vec<u8>,
    /// The size of the file up to `unwritten`.
    length: u64,
}

impl TraceFile {
    pub(super) fn new(destination: Destination, trace: &'static Trace, is_filtered: bool) -> Self {
        trace.open();
        let formatter = Formatter::new(trace.empty_chunk());
        Self {
            destination,
            trace,
            claim: None,
            unwritten: formatter.opening(&process::program_name(), is_filtered),
            formatter,
            turn: 0,
            length: 0,
        }
    }

    /// Says whether the file is ours now.
    pub(super) fn claim(&mut self, warn: &dyn Fn(String)) -> io::Result<bool> {
        if self.claim.is_none() {
            self.claim = self.destination.claim(warn)?;
        }
        Ok(self.claim.is_some())
    }

    /// Has launches wake this thread when their buffers fill.
    pub(super) fn wake_this_thread(&self) {
        self.trace.set_writer(std::thread::current());
    }

    /// Writes the events of every buffer once. After `WouldBlock`, the next call goes on from there.
    pub(super) fn update(&mut self) -> io::Result<()> {
        let Some(claim) = &mut self.claim else {
            return Ok(());
        };
        if self.length == 0 {
            claim.empty()?;
        }
        loop {
            if self.unwritten.len() >= WRITE_AT {
                self.write()?;
            }
            let start = self.unwritten.len();
            if self.formatter.format_next(&mut self.unwritten) {
                self.keep_in_one_page(start);
            } else if self.trace.take(self.turn, &mut self.formatter.chunk) {
                self.turn += 1;
            } else {
                self.turn = 0;
                return self.write();
            }
        }
    }

    /// Puts spaces before the event that begins at `start`, if it would span two pages.
    fn keep_in_one_page(&mut self, start: usize) {
        let room = PAGE - ((self.length + start as u64) % PAGE as u64) as usize;
        if (room + 1..=PAGE).contains(&(self.unwritten.len() - start)) {
            let spaces = std::iter::repeat_n(b' ', room);
            self.unwritten.splice(start..start, spaces);
        }
    }

    fn write(&mut self) -> io::Result<()> {
        let Some(claim) = &mut self.claim else {
            return Ok(());
        };
        if claim.is_regular && !self.unwritten.is_empty() {
            let (file, events) = (&mut claim.file, self.unwritten.len());
            self.unwritten.extend(CLOSING);
            let written = write_at(file, self.length, &self.unwritten);
            self.unwritten.truncate(events);
            if written.is_err() {
                // A full disk may take a part, which is cut off again.
                let closing = if self.length > 0 { CLOSING } else { &[] };
                let _ = write_at(file, self.length, closing);
                let _ = file.set_len(self.length + closing.len() as u64);
                return written;
            }
            self.length += events as u64;
            self.unwritten.clear();
        }
        while !self.unwritten.is_empty() {
            let written = claim.file.write(&self.unwritten)?;
            self.length += written as u64;
            self.unwritten.drain(..written);
        }
        Ok(())
    }

    /// Writes the last events and the closing brackets.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        // A round that was under way has passed some buffers already.
        let (start, mut rounds) = (Instant::now(), 2);
        while rounds > 0 {
            match self.update() {
                Ok(()) => rounds -= 1,
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                Err(_) if start.elapsed() > MAX_LAST_WAIT => {
                    return Err(io::Error::other("its reader is not keeping up"));
                }
                Err(_) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
        let pipe = self.claim.as_mut().filter(|claim| !claim.is_regular);
        pipe.map_or(Ok(()), |pipe| pipe.write_all(CLOSING))
    }
}

fn write_at(file: &mut File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

impl Drop for TraceFile {
    fn drop(&mut self) {
        let formatted = count_events(&self.unwritten);
        self.trace.close(formatted + self.formatter.events_left());
    }
}
