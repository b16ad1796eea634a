//! Reads a trace, ours or that of PyTorch's profiler, as if its run were being recorded now.
//!
//! The file is read as a [`stream`] of events, which [`ours`] and [`pytorch`] turn into compact
//! [`slices`]. A trace is in no order, so once all are there, [`replay`] gives them to a profiler
//! through the same door that `record` uses.

mod event;
mod ours;
mod pytorch;
mod replay;
mod slices;
mod stream;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use kernelscope::sink::Statistics;

use crate::seconds::parse_seconds;
use crate::steps::StepAt;
use event::Event;
use slices::Slices;
pub use stream::{NEITHER, Stream};

/// A trace that has this many events, and none that we know, is another tool's.
const MAX_UNKNOWN_EVENTS: u64 = 100_000;

const ANOTHER_TOOL: &str = "it is a trace from another tool; only kernelscope's and those of PyTorch's profiler can be read";

/// The flags that apply to traces alone.
#[derive(Clone, Default, clap::Args)]
pub struct TraceChoice {
    /// Of a trace, take only what starts this many seconds or more after its first event
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    from: Option<Duration>,
    /// Of a trace, take only what starts before this many seconds after its first event
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    to: Option<Duration>,
    #[command(flatten)]
    step_at: StepAt,
}

impl TraceChoice {
    /// The first of the flags that was given, none of which statistics can answer.
    pub fn flag(&self) -> Option<&'static str> {
        let given = [self.from.map(|_| "--from"), self.to.map(|_| "--to")];
        let step_at = self.step_at.globs.as_ref().map(|_| "--step-at");
        given.into_iter().chain([step_at]).flatten().next()
    }
}

/// Reads the rest of a trace, whose stream stands at its list of events.
pub fn read(mut stream: Stream, choice: &TraceChoice) -> Result<Statistics> {
    let stretch = choice.from.unwrap_or(Duration::ZERO)..choice.to.unwrap_or(Duration::MAX);
    ensure!(!stretch.is_empty(), "--to must be later than --from");
    let mut slices = Slices::default();
    let (mut ours, mut pytorch) = (ours::Reader::default(), pytorch::Reader::default());
    let mut events = 0;
    let is_whole = stream.events(|event: Event<'_>| {
        ours.take(&event, &mut slices)?;
        pytorch.take(&event, &mut slices)?;
        events += 1;
        let is_known = ours.is_source || pytorch.is_source;
        ensure!(is_known || events < MAX_UNKNOWN_EVENTS, ANOTHER_TOOL);
        Ok(true)
    })?;
    if pytorch.is_source || stream.header("schemaVersion").is_some() {
        // PyTorch writes its kernels last, so a part of its trace would be a wrong picture.
        ensure!(is_whole, "it is cut short");
        pytorch.finish(&stream, &mut slices);
    } else if ours.is_source || (ours.has_only_names && events > 0) {
        ours.finish(is_whole, &mut slices);
        let about = stream.header("otherData");
        slices.header.from_filtered_trace = about.is_some_and(|it| it["filtered"] == true);
    } else {
        bail!(if is_whole {
            ANOTHER_TOOL
        } else {
            "it is cut short"
        });
    }
    replay::replay(slices, stretch, &choice.step_at)
}

/// The id of the program in one of our own traces. There is none in another, or in a damaged one.
pub fn program_id(mut stream: Stream) -> Option<u64> {
    let mut pid = None;
    // Ours begins with the program's name.
    let _ = stream.events(|event: Event<'_>| {
        pid = event.pid().filter(|_| event.name == "process_name");
        Ok(false)
    });
    let is_ours = stream.header("schemaVersion").is_none();
    pid.filter(|_| is_ours).map(u64::from)
}
