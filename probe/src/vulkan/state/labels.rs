//! The debug-utils labels that are open on a queue.

use std::sync::Arc;

/// Labels deeper than this are counted, so that they close in step, but are not passed on.
const MAX_DEPTH: usize = 32;

/// One opening of a label.
#[derive(Clone)]
pub struct Label {
    pub name: Arc<str>,
    pub visit: u64,
    /// How many more times it must be closed, for the unclosed labels whose place it has taken.
    replaced: usize,
}

/// Open labels, the outermost first.
#[derive(Default)]
pub struct Labels {
    open: Vec<Label>,
    too_deep: usize,
}

impl Labels {
    pub fn all(&self) -> &[Label] {
        &self.open
    }

    pub fn open(&mut self, name: Arc<str>, visit: u64) {
        match self.open.len() {
            MAX_DEPTH => self.too_deep += 1,
            _ => self.open.push(Label {
                name,
                visit,
                replaced: 0,
            }),
        }
    }

    /// Like [`open`](Self::open), but a label that is open already gets a new visit, and no deeper one.
    /// llama.cpp opens its queue's label for each token, and never closes it.
    pub fn reopen(&mut self, name: Arc<str>, visit: u64) {
        let Some(depth) = self.open.iter().position(|label| label.name == name) else {
            return self.open(name, visit);
        };
        let unclosed = self.open.drain(depth..).map(|label| 1 + label.replaced);
        let replaced = unclosed.sum::<usize>() + std::mem::take(&mut self.too_deep);
        self.open.push(Label {
            name,
            visit,
            replaced,
        });
    }

    pub fn close(&mut self) {
        match self.open.last_mut() {
            _ if self.too_deep > 0 => self.too_deep -= 1,
            Some(label) if label.replaced > 0 => label.replaced -= 1,
            _ => drop(self.open.pop()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_that_is_opened_again_stays_at_its_depth_and_closes_in_step() {
        let mut labels = Labels::default();
        let visits = |labels: &Labels| Vec::from_iter(labels.all().iter().map(|it| it.visit));
        for (name, visit) in ["model", "token", "layer", "token"].into_iter().zip(1..) {
            labels.reopen(name.into(), visit);
        }
        for expected in [&[1, 4][..], &[1, 4], &[1, 4], &[1], &[], &[]] {
            assert_eq!(visits(&labels), expected);
            labels.close();
        }
    }
}
