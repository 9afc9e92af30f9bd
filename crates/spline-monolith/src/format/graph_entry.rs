//! One entry of a branch of graphs: a `TClonesArray` of `TGraph`, or a `TGraph` alone.

use std::collections::VecDeque;

use root_io::{Cursor, Error};

pub(super) const ARRAY_CLASS: &str = "TClonesArray";
pub(super) const GRAPH_CLASS: &str = "TGraph";
/// Set in the byte count that starts an object. The length of a class name never has it.
const BYTE_COUNT_FLAG: u8 = 0x40;

pub(super) enum Entry {
    /// The size of the first graph, and how many follow it.
    Graphs { n_points: usize, n_further: usize },
    /// An array of objects of this class.
    Other(String),
}

/// Appends the x and then the y of the entry's first graph to `points`.
pub(super) fn decode(bytes: &[u8], points: &mut VecDeque<f64>) -> Result<Entry, Error> {
    let mut entry = Cursor::new(bytes);
    let mut n_further = 0;
    // Unsplit branches name the class in every entry.
    if bytes.first().is_none_or(|byte| byte & BYTE_COUNT_FLAG == 0) {
        let class = entry.string()?;
        entry.bytes(1)?; // the name's terminator
        if class == ARRAY_CLASS {
            entry = entry.block()?;
            entry.tobject()?;
            entry.string()?; // the array's own name
            let element = entry.string()?;
            let (class, _version) = element.split_once(';').unwrap_or((&element, ""));
            if class != GRAPH_CLASS {
                return Ok(Entry::Other(class.to_owned()));
            }
            let n_graphs = entry.count()?;
            n_further = n_graphs.saturating_sub(1);
            entry.number::<i32>()?; // the lower bound
            if n_graphs == 0 || !entry.number::<bool>()? {
                return Ok(Entry::Graphs {
                    n_points: 0,
                    n_further,
                });
            }
        } else if class != GRAPH_CLASS {
            return Err(entry.damaged(format!("expected graphs, found a {class:?}")));
        }
    }
    let n_points = decode_graph(entry.block()?, points)?;
    Ok(Entry::Graphs {
        n_points,
        n_further,
    })
}

fn decode_graph(mut graph: Cursor<'_>, points: &mut VecDeque<f64>) -> Result<usize, Error> {
    for _name_line_fill_and_marker in 0..4 {
        graph.block()?;
    }
    let n_points = graph.count()?;
    for axis in ["x", "y"] {
        if !graph.number::<bool>()? && n_points > 0 {
            return Err(graph.damaged(format!("a graph of {n_points} points has no {axis} values")));
        }
        for _ in 0..n_points {
            points.push_back(graph.number()?);
        }
    }
    Ok(n_points)
}
