//! Trees with an entry per event and a branch per dial, each entry a `TClonesArray` of one `TGraph`.

use std::collections::VecDeque;
use std::ops::Range;

use rayon::prelude::*;
use root_io::{Branch, Cursor, File, Tree};

use crate::builder::Builder;
use crate::dial::{Dial, DialIndex, Dials};
use crate::error::{Error, Result, listed};
use crate::monolith::Monolith;

const USUAL_TREE: &str = "sample_sum";
const ARRAY_CLASS: &str = "TClonesArray";
/// Events decoded ahead in every branch, in parallel, before they go to the builder.
const CHUNK_EVENTS: usize = 4096;

/// Builds a monolith from a tree of graphs, the input that experiments give MaCh3.
///
/// Without a `tree` name this reads `sample_sum`, or else the file's only tree. Every entry is an
/// event. With [`Dials::Found`] every `TClonesArray` branch is a dial, in the tree's order. With
/// [`Dials::Declared`] the branches of other dials are not read, and
/// [`Monolith::left_out`] lists them.
///
/// # Errors
/// No such tree; no branch of graphs, or none for any declared dial; a damaged entry; and whatever
/// [`Builder::add_graph`] refuses.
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
            None => builder.leave_out_branch(branch.name()),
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
    let branches: Vec<_> = all
        .iter()
        .filter(|branch| branch.type_name() == ARRAY_CLASS)
        .collect();
    if branches.is_empty() {
        let others = listed(all.iter().map(Branch::name));
        return Err(Error::Format(format!(
            "tree {name:?} has no branch of graphs ({ARRAY_CLASS} of TGraph), only {others}"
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
}

impl<'a> GraphQueue<'a> {
    fn new(branch: &'a Branch) -> Self {
        let baskets = branch.baskets().collect();
        Self {
            branch,
            baskets,
            sizes: VecDeque::new(),
            points: VecDeque::new(),
        }
    }

    /// Decodes whole baskets until `n_graphs` are waiting.
    fn fill(&mut self, n_graphs: usize) -> Result<()> {
        while self.sizes.len() < n_graphs
            && let Some(entries) = self.baskets.pop_front()
        {
            for (bytes, entry) in self.branch.bytes(entries.clone())?.iter().zip(entries) {
                let size = decode_entry(Cursor::new(bytes), &mut self.points).map_err(|error| {
                    error.within(format_args!(
                        "branch {:?}, entry {entry}",
                        self.branch.name()
                    ))
                })?;
                self.sizes.push_back(size);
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

/// Appends the x and then the y of the entry's first graph, and gives its number of points.
fn decode_entry(
    mut entry: Cursor<'_>,
    points: &mut VecDeque<f64>,
) -> Result<usize, root_io::Error> {
    let class = entry.string()?;
    if class != ARRAY_CLASS {
        return Err(entry.damaged(format!("expected a {ARRAY_CLASS}, found {class:?}")));
    }
    entry.bytes(1)?; // the name's terminator
    let mut array = entry.block()?;
    array.tobject()?;
    array.string()?; // the array's own name
    let element = array.string()?;
    if element.split(';').next() != Some("TGraph") {
        return Err(array.damaged(format!("expected an array of TGraph, found {element:?}")));
    }
    let n_elements = array.count()?;
    array.number::<i32>()?; // the lower bound
    if n_elements == 0 || !array.number::<bool>()? {
        return Ok(0);
    }
    let mut graph = array.block()?;
    for _name_line_fill_and_marker in 0..4 {
        graph.block()?;
    }
    let size = graph.count()?;
    for axis in ["x", "y"] {
        if !graph.number::<bool>()? && size > 0 {
            return Err(graph.damaged(format!("a graph of {size} points has no {axis} values")));
        }
        for _ in 0..size {
            points.push_back(graph.number()?);
        }
    }
    Ok(size)
}
