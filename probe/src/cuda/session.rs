//! One process's subscription to CUPTI, which all its callbacks share.

use super::cupti::Cupti;
use super::record::Record;
use super::search;
use crate::guard;
use crate::probe::Probe;
use crate::process::PerProcess;

/// A forked child has none. It must not call CUPTI, which would wait for a thread that it lacks.
static SESSION: PerProcess<Option<Session>> = PerProcess::new();

pub(super) struct Session {
    pub(super) probe: &'static Probe,
    pub(super) cupti: Cupti,
    /// Such as `NVIDIA 580.65.06`.
    pub(super) driver: String,
}

impl Session {
    /// Finds CUPTI and makes this process's session, unless that has been tried before. `refuse` is
    /// told why there is none.
    pub(super) fn open(probe: &'static Probe, refuse: impl Fn(String)) -> Option<&'static Self> {
        let make = || {
            let cupti = search::open(probe.settings()).map_err(refuse).ok()?;
            let version = search::driver_version();
            let driver = version.map_or("unknown driver".into(), |it| format!("NVIDIA {it}"));
            Some(Self {
                probe,
                cupti,
                driver,
            })
        };
        match SESSION.get() {
            Some(_) => None,
            None => SESSION.get_or_init(make).as_ref(),
        }
    }

    /// Runs a callback's work, if this process is being recorded.
    #[inline]
    pub(super) fn with(work: impl FnOnce(&'static Self)) {
        guard::attempt(|| Some(work(SESSION.get()?.as_ref()?)));
    }

    #[inline]
    pub(super) fn append(&self, record: Record) {
        self.probe.append(&crate::record::Record::Cuda(record));
    }
}
