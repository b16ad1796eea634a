//! The statistics as JSON. Most of the model derives its form, and this has the rest.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::ser::Formatter;

use super::breakdown::{Breakdown, ShapeStatistics, parse_shape, shape_name};
use super::names::KernelId;
use super::snapshot::{Statistics, Version};
use super::stored::Stored;
use crate::event::Clock;

/// The version that is written, and the only one that is read.
pub const VERSION: u64 = 1;

/// The text is written as it is made, so that a large snapshot is never held twice.
pub(super) fn write(statistics: &Statistics, out: &mut dyn Write) -> io::Result<()> {
    let layout = RowPerLine::default();
    statistics.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out, layout,
    ))?;
    writeln!(out)
}

/// Starts a line for each item of the outermost lists, so that `grep` and `diff` work on a file.
#[derive(Default)]
struct RowPerLine {
    open_lists: usize,
}

impl Formatter for RowPerLine {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open_lists += 1;
        out.write_all(b"[")
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open_lists -= 1;
        out.write_all(if self.open_lists == 0 { b"\n]" } else { b"]" })
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(if first { b"" } else { b"," })?;
        out.write_all(if self.open_lists == 1 { b"\n  " } else { b"" })
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(VERSION)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u64::deserialize(deserializer)? {
            VERSION => Ok(Self),
            other => Err(Error::custom(format_args!("unknown version {other}"))),
        }
    }
}

impl Serialize for Clock {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Clock {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = Cow::<str>::deserialize(deserializer)?;
        let clock = Self::ALL.iter().copied().find(|clock| clock.name() == name);
        clock.ok_or_else(|| Error::custom(format_args!("`{name:.80}` is no clock")))
    }
}

impl Serialize for KernelId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for KernelId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let digits = Cow::<str>::deserialize(deserializer)?;
        let id = u64::from_str_radix(&digits, 16).map(Self);
        id.map_err(|_| Error::custom(format_args!("`{digits:.80}` is no kernel's id")))
    }
}

impl Serialize for Breakdown {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let shapes = self.shapes().iter().map(|row| Stored {
            shape: Some(shape_name(row.shape()).to_string()),
            ..Stored::from(&row.figures)
        });
        let stored = Stored {
            shapes: Some(shapes.collect()),
            ..Stored::from(self.whole())
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Breakdown {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut whole = Stored::deserialize(deserializer)?;
        let shapes = whole.shapes.take().into_iter().flatten().map(|stored| {
            let name = stored.shape.as_ref().ok_or(Error::missing_field("shape"))?;
            Ok(ShapeStatistics {
                shape: parse_shape(name).map_err(Error::custom)?,
                figures: stored.upgrade(),
            })
        });
        let shapes = shapes.collect::<Result<_, D::Error>>()?;
        Ok(Self::new(whole.upgrade(), shapes))
    }
}
