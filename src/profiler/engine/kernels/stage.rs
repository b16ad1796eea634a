//! Which compilation stage a kernel's zones point at.

use std::collections::BTreeSet;

use crate::executable::Stage;
use crate::process::Inherited;
use crate::text::clip;

/// The `STAGE` option, and the stages met so far.
pub(crate) struct StageChoice {
    wanted: Option<String>,
    /// The names of some of the stages that did not match. `None` once one has matched.
    others: Inherited<Option<BTreeSet<String>>>,
}

impl StageChoice {
    pub(crate) fn new(wanted: Option<String>) -> Self {
        let may_miss = wanted
            .as_ref()
            .is_some_and(|wanted| !wanted.eq_ignore_ascii_case("main"));
        Self {
            wanted,
            others: Inherited::new(may_miss.then(BTreeSet::new)),
        }
    }

    pub(crate) fn matches(&self, stage: &Stage) -> bool {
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
        self.others.write(|others| match others {
            _ if matches => *others = None,
            Some(others) if others.len() < 16 => {
                others.insert(clip(stage.name(), 64).to_owned());
            }
            _ => {}
        });
        matches
    }

    /// What to tell the user if no export had the stage.
    pub(crate) fn complaint(&self) -> Option<String> {
        let others = self.others.read(Option::clone)?;
        let choices: Vec<_> = others.into_iter().chain(["main".to_owned()]).collect();
        Some(format!(
            "STAGE: no kernel has the stage `{}`, so zones point at main locations; the choices were {}",
            self.wanted.as_ref()?,
            choices.join(", ")
        ))
    }
}
