//! Trees with an entry per event and a branch per dial, each entry a graph.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use rayon::prelude::*;
use root_io::{Branch, File, Tree};

use super::graph_entry::{self, ARRAY_CLASS, Entry, GRAPH_CLASS};
use crate::builder::Builder;
use crate::dial::{Dial, DialIndex, Dials};
use crate::error::{Error, Result, listed};
use crate::monolith::Monolith;

const USUAL_TREE: &str = "sample_sum";
/// Events decoded ahead in every branch, in parallel, before they go to the builder.
const CHUNK_EVENTS: usize = 4096;

/// Builds a monolith from a tree of graphs, the input that experiments give MaCh3.
///
/// Without a `tree` name this reads `sample_sum`, or else the file's only tree. Every entry is an
/// event. A branch of graphs holds a `TGraph`, or an unsplit `TClonesArray` that starts with one.
/// With [`Dials::Found`] each such branch is a dial, in the tree's order. With [`Dials::Declared`]
/// the branches of other dials are not read, and [`Monolith::left_out`] lists them.
///
/// # Errors
/// No such tree; no branch of graphs, or none for any declared dial; a dial whose branch holds
/// something else; a damaged entry; and whatever [`Builder::add_graph`] refuses.
pub fn read_graph_tree(file: &File, tree: Option<&str>, dials: Dials<'_>) -> Result<Monolith> {
    let _span = tracing::info_span!("splines.read_graph_tree").entered();
    let tree = file.tree(tree.unwrap_or_else(|| default_tree(file)))?;
    let branches = graph_branches(&tree)?;
    let dials = match dials {
        Dials::Declared(declared) => declared.to_vec(),
        Dials::Found(kind) => branches
            .iter()
            .map(|branch| Dial::new(branch.name(), kind))
            .collect(),
    };
    let n_events = usize::try_from(tree.entries()).unwrap_or(usize::MAX);
    let mut builder = Builder::new(dials.clone(), n_events)?;

    let index = DialIndex::for_files(&dials);
    let mut queues = Vec::new();
    for &branch in &branches {
        match index.find(branch.name())? {
            Some(dial) => queues.push((dial, GraphQueue::new(branch))),
            None => builder.left_out().branches.push(branch.name().to_owned()),
        }
    }
    for other in tree.branches() {
        if let Ok(Some(dial)) = index.find(other.name())
            && queues.iter().all(|&(served, _)| served != dial)
        {
            let (name, held) = (other.name(), other.type_name());
            let cause = format!("its branch {name:?} holds {held}, and not graphs");
            return Err(Error::dial(&dials[dial].name, cause));
        }
    }
    if queues.is_empty() {
        return Err(Error::Format(format!(
            "tree {:?} has the branches {}, none of which is among the declared splines {}",
            tree.name(),
            listed(branches.iter().map(|branch| branch.name())),
            listed(dials.iter().map(|dial| &dial.spline_name)),
        )));
    }

    let mut points = Vec::new();
    for first in (0..n_events).step_by(CHUNK_EVENTS) {
        let events = first..n_events.min(first + CHUNK_EVENTS);
        // Collected whole, so that the error reported does not depend on the threads.
        let filled: Vec<_> = queues
            .par_iter_mut()
            .map(|(_, queue)| queue.fill(events.len()))
            .collect();
        filled.into_iter().collect::<Result<()>>()?;
        for event in events {
            for (dial, queue) in &mut queues {
                let (x, y) = queue.pop(&mut points);
                builder.add_graph(event, *dial, x, y)?;
            }
        }
    }
    builder.left_out().further_graphs = queues.iter().map(|(_, queue)| queue.n_further).sum();
    Ok(builder.finish())
}

fn default_tree(file: &File) -> &str {
    let mut trees = file
        .keys()
        .iter()
        .filter(|key| key.is_tree())
        .map(|key| key.name());
    match trees.next() {
        Some(first) if trees.all(|other| other == first) => first,
        _ => USUAL_TREE,
    }
}

fn graph_branches(tree: &Tree) -> Result<Vec<&Branch>> {
    let (name, all) = (tree.name(), tree.branches());
    let members = all
        .iter()
        .filter_map(|branch| branch.name().split_once('/'));
    if let Some((parent, _)) = members
        .clone()
        .find(|(_, member)| member.ends_with(".fNpoints"))
    {
        return Err(Error::Format(format!(
            "branch {parent:?} is split into the members of its graphs; write it with split level \
             0, as MaCh3's inputs are"
        )));
    }
    let split: HashSet<_> = members.map(|(parent, _)| parent).collect();
    let holds_graphs = |branch: &&Branch| {
        [ARRAY_CLASS, GRAPH_CLASS].contains(&branch.type_name()) && !split.contains(branch.name())
    };
    let branches: Vec<_> = all.iter().filter(holds_graphs).collect();
    if branches.is_empty() {
        let others = listed(all.iter().map(Branch::name));
        return Err(Error::Format(format!(
            "tree {name:?} has no branch of graphs ({GRAPH_CLASS}, or {ARRAY_CLASS} of them), \
             only {others}"
        )));
    }
    if let Some(uneven) = branches
        .iter()
        .find(|branch| branch.entries() != tree.entries())
    {
        let (branch, found, expected) = (uneven.name(), uneven.entries(), tree.entries());
        return Err(Error::Format(format!(
            "tree {name:?} has {expected} entries, but its branch {branch:?} has {found}"
        )));
    }
    Ok(branches)
}

/// The graphs of one branch that are decoded but not yet used.
struct GraphQueue<'a> {
    branch: &'a Branch,
    baskets: VecDeque<Range<u64>>,
    sizes: VecDeque<usize>,
    /// Of each graph, all x and then all y.
    points: VecDeque<f64>,
    n_further: u64,
}

impl<'a> GraphQueue<'a> {
    fn new(branch: &'a Branch) -> Self {
        Self {
            branch,
            baskets: branch.baskets().collect(),
            sizes: VecDeque::new(),
            points: VecDeque::new(),
            n_further: 0,
        }
    }

    /// Decodes whole baskets until `n_graphs` are waiting.
    fn fill(&mut self, n_graphs: usize) -> Result<()> {
        while self.sizes.len() < n_graphs
            && let Some(entries) = self.baskets.pop_front()
        {
            for (bytes, entry) in self.branch.bytes(entries.clone())?.iter().zip(entries) {
                let name = self.branch.name();
                match graph_entry::decode(bytes, &mut self.points)
                    .map_err(|error| error.within(format_args!("branch {name:?}, entry {entry}")))?
                {
                    Entry::Graphs {
                        n_points,
                        n_further,
                    } => {
                        self.sizes.push_back(n_points);
                        self.n_further += n_further as u64;
                    }
                    Entry::Other(class) => {
                        return Err(Error::Format(format!(
                            "branch {name:?} holds arrays of {class}, and not of {GRAPH_CLASS}"
                        )));
                    }
                }
            }
        }
        Ok(())
    }

    fn pop<'b>(&mut self, points: &'b mut Vec<f64>) -> (&'b [f64], &'b [f64]) {
        let size = self
            .sizes
            .pop_front()
            .expect("a branch's baskets cover all its entries");
        points.clear();
        points.extend(self.points.drain(..2 * size));
        points.split_at(size)
    }
}
