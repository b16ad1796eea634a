//! What each node of a CUDA graph was captured under.
//!
//! A node's id holds its graph's number in the high half, and its own in the low half. Instantiating
//! clones each node into a new graph, and a launch's records have the clones' ids. They keep those after
//! an update, whose nodes then match by the low half.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use kernelscope_probe::CodeHash;

use super::ranges::Level;

/// A graph's records come after it has been destroyed, so the latest graphs are kept, up to this many nodes.
const MAX_RETIRED_NODES: usize = 1 << 17;

#[derive(Clone, Default)]
pub(super) struct Node {
    /// The visits that began during the capture, and enclose it.
    pub(super) levels: Vec<Level>,
    pub(super) cubin: Option<CodeHash>,
}

/// A graph's nodes, by the low half of their ids.
type Nodes = Rc<HashMap<u32, Node>>;

/// An executable graph, as it was at some launch.
#[derive(Clone, Default)]
pub(super) struct Executable {
    /// The nodes of its latest update, if it has had one.
    update: Option<Nodes>,
    /// The most records that one of its launches has had.
    pub(super) size: Rc<Cell<u64>>,
}

#[derive(Default)]
struct Graph {
    handle: u64,
    nodes: Nodes,
    alive: HashSet<u32>,
}

#[derive(Default)]
pub(super) struct Graphs {
    by_number: HashMap<u32, Graph>,
    number_of_handle: HashMap<u64, u32>,
    /// By their handles.
    executables: HashMap<u64, Executable>,
    /// The number and size of each graph that has no node left, from the oldest.
    retired: VecDeque<(u32, usize)>,
    retired_nodes: usize,
}

/// The numbers of a node's graph, and of the node in it.
pub(super) fn halves(id: u64) -> (u32, u32) {
    ((id >> 32) as u32, id as u32)
}

impl Graphs {
    pub(super) fn add(&mut self, id: u64, graph_handle: u64, node: Node) {
        self.put(id, node).handle = graph_handle;
        self.number_of_handle.insert(graph_handle, halves(id).0);
    }

    pub(super) fn add_clone(&mut self, id: u64, original: u64) {
        self.put(id, self.node(original, None).cloned().unwrap_or_default());
    }

    fn put(&mut self, id: u64, node: Node) -> &mut Graph {
        let (number, index) = halves(id);
        let graph = self.by_number.entry(number).or_default();
        Rc::make_mut(&mut graph.nodes).insert(index, node);
        graph.alive.insert(index);
        graph
    }

    pub(super) fn destroy_node(&mut self, id: u64) {
        let (number, index) = halves(id);
        if let Some(graph) = self.by_number.get_mut(&number)
            && graph.alive.remove(&index)
            && graph.alive.is_empty()
        {
            self.retired.push_back((number, graph.nodes.len()));
            self.retired_nodes += graph.nodes.len();
        }
        while self.retired_nodes > MAX_RETIRED_NODES
            && let Some((oldest, size)) = self.retired.pop_front()
        {
            self.retired_nodes -= size;
            self.forget(oldest);
        }
    }

    /// A graph that has gained nodes since it was retired stays.
    fn forget(&mut self, number: u32) {
        if let Some(graph) = self.by_number.get(&number).filter(|it| it.alive.is_empty()) {
            if self.number_of_handle.get(&graph.handle) == Some(&number) {
                self.number_of_handle.remove(&graph.handle);
            }
            self.by_number.remove(&number);
        }
    }

    pub(super) fn update(&mut self, executable: u64, graph_handle: u64) {
        let number = self.number_of_handle.get(&graph_handle);
        if let Some(graph) = number.and_then(|it| self.by_number.get(it)) {
            self.executables.entry(executable).or_default().update = Some(Rc::clone(&graph.nodes));
        }
    }

    pub(super) fn destroy_executable(&mut self, executable: u64) {
        self.executables.remove(&executable);
    }

    pub(super) fn executable(&mut self, handle: u64) -> Executable {
        self.executables.entry(handle).or_default().clone()
    }

    /// The node that a record names, in a launch of `executable`.
    pub(super) fn node<'a>(
        &'a self,
        id: u64,
        executable: Option<&'a Executable>,
    ) -> Option<&'a Node> {
        let (number, index) = halves(id);
        let update = executable.and_then(|it| it.update.as_ref());
        update
            .or_else(|| Some(&self.by_number.get(&number)?.nodes))?
            .get(&index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_captures_for_each_token_keeps_only_its_latest_and_its_living_graphs() {
        let mut graphs = Graphs::default();
        graphs.add(1 << 32, 1, Node::default());
        for number in 2..200 {
            let ids = || (0..1000).map(|index| number << 32 | index);
            ids().for_each(|id| graphs.add(id, number, Node::default()));
            ids().for_each(|id| graphs.destroy_node(id));
        }
        assert_eq!(graphs.by_number.len(), 1 + MAX_RETIRED_NODES / 1000);
        assert_eq!(graphs.number_of_handle.len(), graphs.by_number.len());
        let are_kept = [1, 2, 199].map(|number| graphs.node(number << 32, None).is_some());
        assert_eq!(are_kept, [true, false, true]);
    }
}
