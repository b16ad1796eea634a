//! Reads a JSON file, plain or gzipped, a piece at a time, so that a trace of any size takes little memory.
//!
//! serde_json parses each value. This only steps over the punctuation between the values of the outer
//! object and of its list of events, and refills the buffer when a value reaches past its end.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::event::Event;

/// How much is read at a time.
const CHUNK: usize = 1 << 20;
/// The most that one event, or one value beside the list of events, may take.
const MAX_VALUE: usize = 256 << 20;
/// A gzipped file may unpack to this many times its size, and this much more. Real traces give about 25.
const MAX_RATIO: u64 = 500;
const ALLOWANCE: u64 = 8 << 20;

/// The keys beside the events whose values the readers want.
const HEADER_KEYS: [&str; 7] = [
    "schemaVersion",
    "deviceProperties",
    "cuda_driver_version",
    "hip_driver_version",
    "pid",
    "job_pid",
    "otherData",
];

pub struct Stream {
    source: Box<dyn Read>,
    buffer: Vec<u8>,
    /// Where the next byte lies in `buffer`, and how many have been dropped from before it.
    at: usize,
    dropped: u64,
    /// Until the file is known to be a trace, nothing is dropped, since it may have to be parsed whole.
    is_trace: bool,
    max_bytes: u64,
    header: HashMap<String, Value>,
}

impl Stream {
    /// Opens a file, and reads as far as it takes to tell a trace from any other object.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        // A pipe has no size, so it is taken for a file of a gigabyte.
        let size = Some(file.metadata()?)
            .filter(|it| it.is_file())
            .map_or(1 << 30, |it| it.len());
        let mut file = BufReader::with_capacity(1 << 16, file);
        let (bytes, max_bytes): (Box<dyn Read>, _) = match file.fill_buf()? {
            [0x1f, 0x8b, ..] => (
                Box::new(MultiGzDecoder::new(file)),
                size * MAX_RATIO + ALLOWANCE,
            ),
            _ => (Box::new(file), u64::MAX),
        };
        let mut text = DecodeReaderBytesBuilder::new();
        let mut stream = Self {
            source: Box::new(text.utf8_passthru(true).strip_bom(true).build(bytes)),
            buffer: Vec::new(),
            at: 0,
            dropped: 0,
            is_trace: false,
            max_bytes,
            header: HashMap::new(),
        };
        match stream.peek()? {
            None => bail!("it is empty"),
            Some(b'{') => stream.at += 1,
            Some(_) => bail!(NEITHER),
        }
        let key = stream.read_keys_until(&["traceEvents", "kernels"])?;
        stream.is_trace = key == Some("traceEvents");
        Ok(stream)
    }

    pub fn is_trace(&self) -> bool {
        self.is_trace
    }

    /// The value of one of the few keys beside the events that are kept, if it has been passed.
    pub fn header(&self, key: &str) -> Option<&Value> {
        self.header.get(key)
    }

    /// The whole text of a file that is no trace.
    pub fn into_text(mut self) -> Result<String> {
        while self.refill()? {}
        String::from_utf8(self.buffer).context("it is not UTF-8")
    }

    /// Gives each event to `take`, for as long as that returns `true`. Says whether the file was read to
    /// its proper end. If it was cut short, the events before the cut have been given.
    pub(super) fn events(
        &mut self,
        mut take: impl FnMut(Event<'_>) -> Result<bool>,
    ) -> Result<bool> {
        if !self.skip(b'[')? {
            return Ok(false);
        }
        let mut is_first = true;
        loop {
            match self.peek()? {
                None => return Ok(false),
                Some(b']') => break,
                Some(b',') if !is_first => self.at += 1,
                Some(_) if is_first => {}
                Some(_) => return Err(self.damaged("expected `,` or `]`")),
            }
            is_first = false;
            let taken = self.parse_with(|bytes| {
                let (event, length) = parse::<Event<'_>>(bytes)?;
                Ok((take(event), length))
            });
            let at = self.position();
            match taken?
                .transpose()
                .with_context(|| format!("in the event that ends at byte {at}"))?
            {
                Some(true) => {}
                _ => return Ok(false),
            }
        }
        self.at += 1;
        self.read_keys_until(&[])?;
        let is_whole = self.skip(b'}')?;
        // Reading to the end also has a gzip's checksum compared.
        ensure!(
            self.peek()?.is_none(),
            self.damaged("there is more after the trace's end")
        );
        Ok(is_whole)
    }

    /// Steps over keys and their values, until it stands at the value of one of `keys`, or at the end.
    fn read_keys_until(&mut self, keys: &[&'static str]) -> Result<Option<&'static str>> {
        loop {
            match self.peek()? {
                None | Some(b'}') => return Ok(None),
                Some(b',') => self.at += 1,
                Some(_) => {}
            }
            let Some(key) = self.parse_with(|bytes| parse::<String>(bytes))? else {
                return Ok(None);
            };
            self.skip(b':')?;
            if let Some(wanted) = keys.iter().find(|&&wanted| wanted == key) {
                return Ok(Some(wanted));
            }
            if HEADER_KEYS.contains(&&*key) {
                let value = self.parse_with(|bytes| parse::<Value>(bytes))?;
                self.header.extend(value.map(|value| (key, value)));
            } else {
                self.parse_with(|bytes| parse::<IgnoredAny>(bytes))?;
            }
        }
    }

    /// Has `parser` read the next value, with more bytes until it has enough. `None` means that the file ended first.
    fn parse_with<T>(
        &mut self,
        mut parser: impl FnMut(&[u8]) -> Result<(T, usize), Unparsed>,
    ) -> Result<Option<T>> {
        loop {
            match parser(&self.buffer[self.at..]) {
                Ok((value, length)) => {
                    self.at += length;
                    return Ok(Some(value));
                }
                Err(Unparsed::Invalid(why)) => return Err(self.damaged(&why)),
                Err(Unparsed::Incomplete) => {
                    let is_too_long = self.buffer.len() - self.at > MAX_VALUE;
                    ensure!(
                        !is_too_long,
                        "one of its values takes over {} MiB",
                        MAX_VALUE >> 20
                    );
                    if !self.refill()? {
                        self.at = self.buffer.len();
                        return Ok(None);
                    }
                }
            }
        }
    }

    /// Steps over `expected`, and says whether the file went that far.
    fn skip(&mut self, expected: u8) -> Result<bool> {
        let found = self.peek()?;
        if found.is_some_and(|found| found != expected) {
            return Err(self.damaged(&format!("expected `{}`", char::from(expected))));
        }
        self.at += usize::from(found.is_some());
        Ok(found.is_some())
    }

    /// The next byte that is no white space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let rest = self.buffer[self.at..].trim_ascii_start();
            let next = rest.first().copied();
            self.at = self.buffer.len() - rest.len();
            if next.is_some() || !self.refill()? {
                return Ok(next);
            }
        }
    }

    /// Reads at least as much as is waiting to be parsed, and says whether there was any more.
    fn refill(&mut self) -> Result<bool> {
        if self.is_trace {
            self.buffer.drain(..self.at);
            self.dropped += std::mem::take(&mut self.at) as u64;
        }
        let (before, wanted) = (self.buffer.len(), CHUNK.max(self.buffer.len() - self.at));
        match (&mut self.source)
            .take(wanted as u64)
            .read_to_end(&mut self.buffer)
        {
            // A gzip that was cut short still gives what came before the cut.
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error.into()),
            _ => {}
        }
        ensure!(
            self.dropped + self.buffer.len() as u64 <= self.max_bytes,
            "it unpacks to over {MAX_RATIO} times its size; if it is a real trace, unpack it first"
        );
        Ok(self.buffer.len() > before)
    }

    fn position(&self) -> u64 {
        self.dropped + self.at as u64
    }

    fn damaged(&self, why: &str) -> anyhow::Error {
        anyhow!("it is not valid JSON after byte {}: {why}", self.position())
    }
}

pub const NEITHER: &str =
    "it is not a statistics file or a trace; KERNELSCOPE_STATS=FILE.json writes one";

enum Unparsed {
    /// The bytes end before the value is known to.
    Incomplete,
    Invalid(String),
}

/// The first value in `bytes`, and how many of them it took.
fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, usize), Unparsed> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter();
    match values.next() {
        // A number that reaches the end of the bytes may go on.
        Some(Ok(value)) if values.byte_offset() < bytes.len() || bytes.ends_with(b"}") => {
            Ok((value, values.byte_offset()))
        }
        Some(Err(error)) if !error.is_eof() && !is_at_end(&error, bytes) => {
            let message = error.to_string();
            Err(Unparsed::Invalid(
                message.split(" at line ").next().unwrap_or_default().into(),
            ))
        }
        _ => Err(Unparsed::Incomplete),
    }
}

/// serde_json calls a number that is cut after its sign or its point invalid, and not incomplete.
fn is_at_end(error: &serde_json::Error, bytes: &[u8]) -> bool {
    let last_line = bytes
        .rsplit(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    let lines = bytes.iter().filter(|&&byte| byte == b'\n').count() + 1;
    error.line() == lines && error.column() >= last_line.len()
}
