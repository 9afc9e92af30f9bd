//! Graph-based track seeding.

mod cpu;
mod cuda;
mod cuts;
mod filter;
mod graph;
mod job;
mod seeder;
mod settings;

use gpu_core::Device;

pub use self::graph::HitGraph;
pub(crate) use self::job::GbtsJob;
pub use self::seeder::GbtsSeeder;
pub use self::settings::GbtsSettings;
use crate::error::{Error, Result};
use crate::kernels::MAX_LEVEL;
use crate::seeds::Seeds;

const CHAIN_TOO_LONG: Error = Error::TooMany {
    what: "hits in one chain of edges",
    limit: MAX_LEVEL as usize + 1,
};

/// The memory, and on a GPU the stream, that one event after another reuses.
pub(crate) enum Workspace {
    Cpu(Box<cpu::Workspace>),
    Cuda(Box<cuda::Workspace>),
}

impl Workspace {
    pub fn new(device: Option<Device>) -> Result<Self> {
        Ok(match device {
            None => Self::Cpu(Box::default()),
            Some(device) => Self::Cuda(Box::new(cuda::Workspace::new(device)?)),
        })
    }

    pub fn seeds(&mut self, job: &GbtsJob) -> Result<Seeds> {
        match self {
            Self::Cpu(workspace) => workspace.seeds(job),
            Self::Cuda(workspace) => workspace.seeds(job),
        }
    }

    pub fn graph(&mut self, job: &GbtsJob) -> Result<HitGraph> {
        let links = match self {
            Self::Cpu(workspace) => workspace.links(job),
            Self::Cuda(workspace) => workspace.links(job),
        };
        Ok(HitGraph::from_links(links?, &job.hits.ids))
    }
}
