//! Whether Tracy takes a thread's next zone. Its last answer holds for a few, since asking is slow.

use super::engine::Engine;
use super::slot::{Count, Slot};
use crate::tracy::Answer;

#[derive(Default)]
pub(super) struct Admission {
    /// Zones are admitted until the slot's `recorded` reaches this. So one store both counts a launch
    /// and uses up its admission.
    until: Count,
    /// How many more zones are refused.
    refusals: Count,
}

impl Admission {
    pub(super) fn forget(&self) {
        self.until.set(0);
        self.refusals.set(0);
    }
}

impl Slot {
    /// Whether an admission is left, for a zone that will be counted as recorded.
    #[inline(always)]
    pub(super) fn is_admitted(&self) -> bool {
        self.recorded.get() < self.admission.until.get()
    }

    /// Uses up an admission, if one is left.
    #[inline(always)]
    pub(super) fn take_admission(&self) -> bool {
        let is_admitted = self.is_admitted();
        if is_admitted {
            self.admission.until.add(-1);
        }
        is_admitted
    }

    /// Whether to send Tracy one zone now.
    #[inline(always)]
    pub(super) fn admit(&self, engine: &Engine) -> bool {
        self.take_admission() || self.admit_more(engine)
    }

    /// The same, where no admission is left.
    #[inline(always)]
    pub(super) fn admit_more(&self, engine: &Engine) -> bool {
        let Some(left) = self.admission.refusals.get().checked_sub(1) else {
            return self.ask_tracy(engine);
        };
        self.admission.refusals.set(left);
        false
    }

    /// Whether Tracy would take a zone that is sent later. This takes no place in the backlog.
    pub(super) fn would_admit(&self, engine: &Engine) -> bool {
        if self.take_admission() {
            return true;
        }
        let would_admit = engine.tracy.would_admit(engine.backlog);
        if would_admit && engine.tracy.admits_many() {
            self.renew_admission(engine);
        }
        would_admit
    }

    /// Asks Tracy now, so that the next launches need not.
    pub(super) fn renew_admission(&self, engine: &Engine) {
        self.ask_tracy(engine);
    }

    #[cold]
    fn ask_tracy(&self, engine: &Engine) -> bool {
        let (is_yes, admissions, refusals) = match engine.tracy.admit(engine.backlog) {
            Answer::Yes(zones) => (true, zones, 0),
            Answer::No(zones) => (false, 0, zones),
        };
        self.admission.until.set(self.recorded.get() + admissions);
        self.admission.refusals.set(refusals);
        is_yes
    }
}
