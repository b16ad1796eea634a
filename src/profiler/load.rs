//! Turns an executable into kernels: publishes its sources, and names and places each export.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use super::engine::Engine;
use super::kernel::{Loaded, fallback_line, fallback_name};
use crate::executable::{Executable, Export, Location, Stage, safe_file_name};
use crate::text::clip;
use crate::tracy::{LoadZone, Published, Site};

/// The `STAGE` option, and the stages met so far.
pub(super) struct StageChoice {
    wanted: Option<String>,
    /// The names of some of the stages that did not match. `None` once one has matched.
    others: Mutex<Option<BTreeSet<String>>>,
}

impl StageChoice {
    pub(super) fn new(wanted: Option<String>) -> Self {
        let may_miss = wanted
            .as_ref()
            .is_some_and(|wanted| !wanted.eq_ignore_ascii_case("main"));
        Self {
            wanted,
            others: Mutex::new(may_miss.then(BTreeSet::new)),
        }
    }

    fn matches(&self, stage: &Stage) -> bool {
        let Some(wanted) = &self.wanted else {
            return true;
        };
        if wanted.eq_ignore_ascii_case("main") {
            return false;
        }
        let (number, word) = stage.name().split_once('.').unwrap_or_default();
        let matches = [stage.name(), number, word]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(wanted));
        let mut others = self.others.lock();
        match &mut *others {
            _ if matches => *others = None,
            Some(others) if others.len() < 16 => {
                others.insert(clip(stage.name(), 64).to_owned());
            }
            _ => {}
        }
        matches
    }

    /// What to tell the user if no export had the stage.
    pub(super) fn complaint(&self) -> Option<String> {
        let others = self.others.lock().clone()?;
        let choices: Vec<_> = others.into_iter().chain(["main".to_owned()]).collect();
        Some(format!(
            "STAGE: no kernel has the stage `{}`, so zones point at main locations; the choices were {}",
            self.wanted.as_ref()?,
            choices.join(", ")
        ))
    }
}

pub(super) fn load(engine: &'static Engine, given: &str, executable: &Executable) -> Arc<Loaded> {
    let identifier = executable.identifier().unwrap_or(given);
    for warning in executable.warnings() {
        engine.warnings.add(format_args!("{given}: {warning}"));
    }
    let mut sources = Sources::publish(engine, identifier, executable);
    let mut loaded = Loaded::empty(engine, identifier);
    for export in executable.exports() {
        let name = match export.name() {
            // Nearly every shader's entry point is called this.
            Some("main") if executable.exports().len() == 1 && !identifier.is_empty() => {
                identifier.to_owned()
            }
            Some(name) => name.to_owned(),
            None => fallback_name(identifier, export.ordinal()),
        };
        let chosen = sources.choose(export);
        let site = match chosen {
            Some((at, text)) => Site {
                name: &name,
                source: text.published(),
                file: at.file(),
                line: at.line(),
            },
            None => Site {
                name: &name,
                source: None,
                file: identifier,
                line: fallback_line(export.ordinal()),
            },
        };
        let (kernel, is_new) = engine.intern_new(site, export.tag().unwrap_or(""), false);
        if is_new && !kernel.is_excluded {
            let mut census = engine.kernels.census.lock();
            match chosen {
                None => census.without_location += 1,
                Some((at, Text::Missing)) => {
                    census.without_text += 1;
                    if census.missing_file.is_empty() {
                        census.missing_file = clip(at.file(), 300).to_owned();
                    }
                }
                Some(_) => {}
            }
        }
        loaded.by_ordinal.push(kernel);
        for key in [Some(name.as_str()), export.name(), export.entry_point()]
            .into_iter()
            .flatten()
        {
            loaded.by_name.entry(key.into()).or_insert(kernel);
        }
    }
    let mut outlets = engine.outlets.lock().clone();
    engine.call_sinks(&mut outlets, |sink| sink.executable(identifier, executable));
    Arc::new(loaded)
}

/// What became of a file's text.
#[derive(Clone, Copy)]
enum Text {
    Published(&'static Published),
    /// It could not be read or published, and the user was told.
    Failed,
    Missing,
}

impl Text {
    fn published(self) -> Option<&'static Published> {
        match self {
            Self::Published(published) => Some(published),
            Self::Failed | Self::Missing => None,
        }
    }
}

/// One executable's files, while its load zone is open.
struct Sources<'a> {
    engine: &'a Engine,
    executable: &'a Executable,
    zone: LoadZone,
    embedded: Vec<Text>,
    on_disk: HashMap<&'a str, Text>,
}

impl<'a> Sources<'a> {
    fn publish(engine: &'a Engine, identifier: &str, executable: &'a Executable) -> Self {
        let zone = engine.tracy.begin_load(identifier);
        let mut sources = Self {
            engine,
            executable,
            zone,
            embedded: Vec::new(),
            on_disk: HashMap::new(),
        };
        let files = executable.sources().iter();
        sources.embedded = files
            .map(|file| sources.publish_one(file.path(), file.content()))
            .collect();
        sources
    }

    fn publish_one(&self, path: &str, content: &[u8]) -> Text {
        let warn = |warning: String| self.engine.warnings.add(warning);
        let cache_dir = self.engine.cache_dir.as_deref();
        match self
            .zone
            .publish(cache_dir, &safe_file_name(path), content, &warn)
        {
            Ok(published) => Text::Published(published),
            Err(error) => {
                warn(format!(
                    "zones have no source, because the cache cannot be written ({error}); \
                     KERNELSCOPE_CACHE_DIR moves it"
                ));
                Text::Failed
            }
        }
    }

    fn text(&mut self, location: &'a Location) -> Text {
        if let Some(index) = self.executable.source_index(location) {
            return self.embedded[index];
        }
        let path = location.file();
        if let Some(&known) = self.on_disk.get(path) {
            return known;
        }
        let text = match self.engine.source_dirs.read(path) {
            Some(Ok(content)) => self.publish_one(path, &content),
            Some(Err(error)) => {
                self.engine
                    .warnings
                    .add(format_args!("SOURCE_DIR: cannot read {path}: {error}"));
                Text::Failed
            }
            None => Text::Missing,
        };
        self.on_disk.insert(path, text);
        text
    }

    /// Publishes every file that `export` names, and picks the place that its zones point at: the
    /// first of the chosen stages that has text, else the first of them, else the main location.
    fn choose(&mut self, export: &'a Export) -> Option<(&'a Location, Text)> {
        let engine = self.engine;
        let mut place = |location: Option<&'a Location>| {
            let location = location.filter(|location| !location.file().is_empty())?;
            Some((location, self.text(location)))
        };
        let main = place(export.location());
        let stages = export.stages().iter();
        let stages = stages
            .filter_map(|stage| place(stage.location()).filter(|_| engine.stage.matches(stage)));
        stages
            .min_by_key(|(_, text)| matches!(text, Text::Missing))
            .or(main)
    }
}
