//! The records that go into and come out of the work factory.

mod stored;

use std::fmt;
use std::sync::Arc;

use crate::connections::ConnectionTable;
use crate::detector::DetectorModel;
use crate::error::{Error, Result};
use crate::gbts::{GbtsJob, GbtsSettings, HitGraph};
use crate::hits::Hits;
use crate::job::Job;
use crate::seeds::Seeds;
use crate::settings::TripletSettings;
use crate::words::Words;

/// What an [`OffloadBuffer`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BufferKind {
    /// The layers of a detector.
    DetectorModel,
    /// The hits of an event, with the settings of triplet seeding.
    TripletJob,
    /// The seeds of an event.
    Seeds,
    /// The hits of an event, with all else that graph-based seeding needs.
    GbtsJob,
    /// The same, to be taken only as far as the graph.
    GraphJob,
    /// The graph of an event.
    Graph,
}

impl fmt::Display for BufferKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DetectorModel => "a detector model",
            Self::TripletJob => "a triplet seeding job",
            Self::Seeds => "a list of seeds",
            Self::GbtsJob => "a graph-based seeding job",
            Self::GraphJob => "a graph building job",
            Self::Graph => "a graph",
        })
    }
}

/// One checked record that owns its data. Clones share it, and it never changes.
#[derive(Clone)]
pub struct OffloadBuffer(pub(crate) Arc<Record>);

pub(crate) enum Record {
    DetectorModel(DetectorModel),
    TripletJob(Job),
    Seeds(Seeds),
    GbtsJob(GbtsJob),
    GraphJob(GbtsJob),
    Graph(HitGraph),
}

impl Record {
    pub fn into_buffer(self) -> OffloadBuffer {
        OffloadBuffer(Arc::new(self))
    }
}

pub(crate) fn export_triplets(hits: &Hits, settings: TripletSettings, words: Words) -> Result<Job> {
    let mut job = Job::new(settings)?;
    job.hits.words = words;
    job.hits.set(hits, job.settings.beam)?;
    Ok(job)
}

pub(crate) fn export_gbts(
    hits: &Hits,
    model: &DetectorModel,
    connections: &ConnectionTable,
    settings: GbtsSettings,
    words: Words,
) -> Result<GbtsJob> {
    let mut job = GbtsJob::new(model, connections, settings)?;
    job.hits.words = words;
    job.set_hits(hits, job.settings.beam)?;
    Ok(job)
}

impl OffloadBuffer {
    /// The input of [`JobCode::SIL_LAYERS_EXPORT`](crate::JobCode::SIL_LAYERS_EXPORT).
    pub fn detector_model(model: DetectorModel) -> Self {
        Record::DetectorModel(model).into_buffer()
    }

    /// The input of [`JobCode::MAKE_SEEDS`](crate::JobCode::MAKE_SEEDS) and
    /// [`JobCode::FIND_SEEDS`](crate::JobCode::FIND_SEEDS). It copies the hits.
    ///
    /// # Errors
    /// If a setting is outside its range, or the hits break a rule of [`Hits`].
    pub fn triplet_job(hits: &Hits, settings: TripletSettings) -> Result<Self> {
        let job = export_triplets(hits, settings, Words::default())?;
        Ok(Record::TripletJob(job).into_buffer())
    }

    /// An input of [`JobCode::RUN_GBTS`](crate::JobCode::RUN_GBTS), whose output is
    /// [seeds](OffloadBuffer::seeds). It copies the hits, and needs no stored model.
    ///
    /// # Errors
    /// If a setting is outside its range, no connection joins two layers of the model, or the hits
    /// break a rule of [`Hits`] or lie on a layer that the model lacks.
    pub fn gbts_job(
        hits: &Hits,
        model: &DetectorModel,
        connections: &ConnectionTable,
        settings: GbtsSettings,
    ) -> Result<Self> {
        let job = export_gbts(hits, model, connections, settings, Words::default())?;
        Ok(Record::GbtsJob(job).into_buffer())
    }

    /// The same job, whose output is the [graph](OffloadBuffer::graph).
    ///
    /// # Errors
    /// As [`OffloadBuffer::gbts_job`].
    pub fn graph_job(
        hits: &Hits,
        model: &DetectorModel,
        connections: &ConnectionTable,
        settings: GbtsSettings,
    ) -> Result<Self> {
        let job = export_gbts(hits, model, connections, settings, Words::default())?;
        Ok(Record::GraphJob(job).into_buffer())
    }

    /// The kind of its record.
    pub fn kind(&self) -> BufferKind {
        match *self.0 {
            Record::DetectorModel(_) => BufferKind::DetectorModel,
            Record::TripletJob(_) => BufferKind::TripletJob,
            Record::Seeds(_) => BufferKind::Seeds,
            Record::GbtsJob(_) => BufferKind::GbtsJob,
            Record::GraphJob(_) => BufferKind::GraphJob,
            Record::Graph(_) => BufferKind::Graph,
        }
    }

    /// The seeds in the output of a work item.
    ///
    /// # Errors
    /// If it holds another kind of record.
    pub fn seeds(&self) -> Result<&Seeds> {
        match &*self.0 {
            Record::Seeds(seeds) => Ok(seeds),
            _ => Err(self.is_not(BufferKind::Seeds)),
        }
    }

    /// The graph in the output of a work item.
    ///
    /// # Errors
    /// If it holds another kind of record.
    pub fn graph(&self) -> Result<&HitGraph> {
        match &*self.0 {
            Record::Graph(graph) => Ok(graph),
            _ => Err(self.is_not(BufferKind::Graph)),
        }
    }

    pub(crate) fn model(&self) -> Result<&DetectorModel> {
        match &*self.0 {
            Record::DetectorModel(model) => Ok(model),
            _ => Err(self.is_not(BufferKind::DetectorModel)),
        }
    }

    pub(crate) fn job(&self) -> Result<&Job> {
        match &*self.0 {
            Record::TripletJob(job) => Ok(job),
            _ => Err(self.is_not(BufferKind::TripletJob)),
        }
    }

    pub(crate) fn is_not(&self, expected: BufferKind) -> Error {
        Error::WrongBuffer {
            expected,
            found: self.kind(),
        }
    }
}

impl fmt::Debug for OffloadBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OffloadBuffer").field(&self.kind()).finish()
    }
}
