//! Which layers a track may cross one after the other.

mod forms;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// A step that tracks take from one layer to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Connection {
    /// The id of the layer that a track crosses first.
    pub inner: u32,
    /// The id of the layer that it crosses next.
    pub outer: u32,
    /// How often the step was seen when the table was learned, or 0. Seeding does not read it.
    #[serde(default)]
    pub count: u64,
}

impl Connection {
    /// The step from `inner` to `outer`, seen `count` times.
    pub fn new(inner: u32, outer: u32, count: u64) -> Self {
        Self {
            inner,
            outer,
            count,
        }
    }
}

/// The pairs of layers whose hits may form the edges of graph-based seeding. It has no cycle.
///
/// Connections of layers that the [`DetectorModel`](crate::DetectorModel) lacks are passed over, so
/// a whole tracker's table serves for its pixels alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectionTable {
    connections: Vec<Connection>,
}

impl ConnectionTable {
    /// A table of these connections, given in any order. A repeated one has its counts added.
    ///
    /// # Errors
    /// If there is none, or they form a [cycle](Error::Cycle).
    pub fn new(connections: impl IntoIterator<Item = Connection>) -> Result<Self> {
        let mut counts = BTreeMap::<_, u64>::new();
        for connection in connections {
            let count = counts
                .entry((connection.inner, connection.outer))
                .or_default();
            *count = count.saturating_add(connection.count);
        }
        if counts.is_empty() {
            return Err(Error::Connections {
                line: None,
                problem: "the table lists no connection".into(),
            });
        }
        let connections = counts
            .into_iter()
            .map(|((inner, outer), count)| Connection::new(inner, outer, count));
        let table = Self {
            connections: connections.collect(),
        };
        table.outside_in()?;
        Ok(table)
    }

    /// The connections, in the order of their inner and then their outer layer.
    pub fn connections(&self) -> &[Connection] {
        &self.connections
    }

    /// Whether the table has the step from `inner` to `outer`.
    pub fn contains(&self, inner: u32, outer: u32) -> bool {
        self.from(inner).iter().any(|step| step.outer == outer)
    }

    pub(crate) fn from(&self, inner: u32) -> &[Connection] {
        let first = self.connections.partition_point(|step| step.inner < inner);
        let end = self.connections.partition_point(|step| step.inner <= inner);
        &self.connections[first..end]
    }

    /// The layers, each after all those that it leads to.
    pub(crate) fn outside_in(&self) -> Result<Vec<u32>> {
        let mut order = Vec::new();
        let mut is_done = BTreeMap::new();
        for start in &self.connections {
            if is_done.contains_key(&start.inner) {
                continue;
            }
            is_done.insert(start.inner, false);
            let mut path = vec![(start.inner, self.from(start.inner).iter())];
            while let Some((layer, steps)) = path.last_mut() {
                let Some(&Connection { outer, .. }) = steps.next() else {
                    is_done.insert(*layer, true);
                    order.push(*layer);
                    path.pop();
                    continue;
                };
                match is_done.get(&outer) {
                    Some(true) => {}
                    Some(false) => {
                        let layers = path.iter().map(|(layer, _)| *layer);
                        return Err(Error::Cycle {
                            layers: layers.skip_while(|&layer| layer != outer).collect(),
                        });
                    }
                    None => {
                        is_done.insert(outer, false);
                        path.push((outer, self.from(outer).iter()));
                    }
                }
            }
        }
        Ok(order)
    }
}
