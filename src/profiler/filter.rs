//! Which launches are recorded: by the kernel's name, at load, and by place, at launch.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use glob::{MatchOptions, Pattern};

use crate::event::Place;

#[derive(Default)]
pub(super) struct NameFilter(Vec<Glob>);

struct Glob {
    pattern: Pattern,
    excludes: bool,
    matched: AtomicBool,
}

impl NameFilter {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        const ACCEPTS: &str = "give globs with commas between them, such as `*matmul*,!*_f16`";
        let parse = |item: &str| {
            let excluded = item.trim().strip_prefix('!');
            let glob = excluded.unwrap_or(item).trim();
            if glob.is_empty() {
                return Err(format!("`{text}` holds an empty pattern; {ACCEPTS}"));
            }
            let pattern = Pattern::new(glob)
                .map_err(|error| format!("`{glob}` is no glob ({}); {ACCEPTS}", error.msg))?;
            Ok(Glob {
                pattern,
                excludes: excluded.is_some(),
                matched: AtomicBool::new(false),
            })
        };
        text.split(',')
            .map(parse)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub(super) fn admits(&self, name: &str) -> bool {
        let options = MatchOptions {
            case_sensitive: false,
            ..MatchOptions::new()
        };
        let mut included = self.0.iter().all(|glob| glob.excludes);
        let mut excluded = false;
        for glob in self
            .0
            .iter()
            .filter(|glob| glob.pattern.matches_with(name, options))
        {
            glob.matched.store(true, Relaxed);
            included |= !glob.excludes;
            excluded |= glob.excludes;
        }
        included && !excluded
    }

    /// The patterns that no kernel's name has matched.
    pub(super) fn unmatched(&self) -> impl Iterator<Item = &str> {
        let unmatched = self.0.iter().filter(|glob| !glob.matched.load(Relaxed));
        unmatched.map(|glob| glob.pattern.as_str())
    }
}

pub(super) struct PlaceFilter {
    pub(super) device_ordinal: Option<u32>,
    pub(super) queue: Option<u32>,
    pub(super) command_buffer: Option<u64>,
    pub(super) command_index: Option<u32>,
}

impl PlaceFilter {
    #[inline]
    pub(super) fn admits(&self, place: Place) -> bool {
        let (buffer, index) = place.command.unzip();
        self.device_ordinal
            .is_none_or(|wanted| wanted == place.device_ordinal)
            && self.queue.is_none_or(|wanted| wanted == place.queue)
            && self
                .command_buffer
                .is_none_or(|wanted| Some(wanted) == buffer)
            && self
                .command_index
                .is_none_or(|wanted| Some(wanted) == index)
    }

    /// The predicates that were given, as `NAME=value`.
    pub(super) fn given(&self) -> Vec<String> {
        let predicates = [
            ("DEVICE_ORDINAL", self.device_ordinal.map(u64::from)),
            ("QUEUE", self.queue.map(u64::from)),
            ("COMMAND_BUFFER", self.command_buffer),
            ("COMMAND_INDEX", self.command_index.map(u64::from)),
        ];
        predicates
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name}={}", value?)))
            .collect()
    }
}
