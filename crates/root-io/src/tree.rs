//! A tree, and finding its branches by name.

use std::sync::Arc;

use crate::branch::Branch;
use crate::error::{Error, Result};
use crate::source::Source;

/// A `TTree`. It keeps the file open, and may outlive its [`File`](crate::File).
#[derive(Debug)]
pub struct Tree {
    pub(crate) source: Arc<Source>,
    pub(crate) name: Arc<str>,
    pub(crate) entries: u64,
    pub(crate) branches: Vec<Branch>,
}

impl Tree {
    /// The name of the tree's key.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of entries, as the file states it. A branch may have [another](Branch::entries).
    pub fn entries(&self) -> u64 {
        self.entries
    }

    /// Every branch in stored order, each followed by its sub-branches.
    pub fn branches(&self) -> &[Branch] {
        &self.branches
    }

    /// The branch with this [name](Branch::name). Its parents, and the `[3]` that ends the name of an
    /// array member, may be left out where no doubt arises.
    ///
    /// # Errors
    /// [`Error::Missing`], with the nearest names; [`Error::Mismatch`] if several sub-branches have the name.
    pub fn branch(&self, name: &str) -> Result<&Branch> {
        if let Some(branch) = self.branches.iter().find(|branch| branch.name() == name) {
            return Ok(branch);
        }
        let found: Vec<_> = self
            .branches
            .iter()
            .filter(|branch| is_short_for(name, branch.name()))
            .collect();
        let error = match found[..] {
            [branch] => return Ok(branch),
            [] => Error::missing("branch", name, self.branches.iter().map(Branch::name)),
            [first, second, ..] => Error::mismatch(format!(
                "{name:?} could be {:?} or {:?}",
                first.name(),
                second.name()
            )),
        };
        Err(self
            .source
            .locate(error.within(format_args!("tree {:?}", self.name))))
    }
}

fn is_short_for(name: &str, path: &str) -> bool {
    let without_dimensions = path.split_once('[').map_or(path, |(stem, _)| stem);
    [path, without_dimensions]
        .iter()
        .filter_map(|path| path.strip_suffix(name))
        .any(|parents| parents.is_empty() || parents.ends_with('/'))
}
