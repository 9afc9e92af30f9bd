//! The records that go into and come out of the work factory.

use std::fmt;
use std::sync::Arc;

use crate::detector::DetectorModel;
use crate::error::{Error, Result};
use crate::hits::Hits;
use crate::job::Job;
use crate::seeds::Seeds;
use crate::settings::TripletSettings;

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
}

impl fmt::Display for BufferKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DetectorModel => "a detector model",
            Self::TripletJob => "a triplet seeding job",
            Self::Seeds => "a list of seeds",
        })
    }
}

/// One checked record that owns its data. Clones share it, and it never changes.
#[derive(Clone)]
pub struct OffloadBuffer(Arc<Record>);

enum Record {
    DetectorModel(DetectorModel),
    TripletJob(Job),
    Seeds(Seeds),
}

impl OffloadBuffer {
    /// The input of [`JobCode::SIL_LAYERS_EXPORT`](crate::JobCode::SIL_LAYERS_EXPORT).
    pub fn detector_model(model: DetectorModel) -> Self {
        Self(Arc::new(Record::DetectorModel(model)))
    }

    /// The input of [`JobCode::MAKE_SEEDS`](crate::JobCode::MAKE_SEEDS) and
    /// [`JobCode::FIND_SEEDS`](crate::JobCode::FIND_SEEDS). It copies the hits.
    ///
    /// # Errors
    /// If a setting is outside its range, or the hits break a rule of [`Hits`].
    pub fn triplet_job(hits: &Hits, settings: TripletSettings) -> Result<Self> {
        let mut job = Job::new(settings)?;
        job.hits.set(hits, job.settings.beam)?;
        Ok(Self(Arc::new(Record::TripletJob(job))))
    }

    pub(crate) fn from_seeds(seeds: Seeds) -> Self {
        Self(Arc::new(Record::Seeds(seeds)))
    }

    /// The kind of its record.
    pub fn kind(&self) -> BufferKind {
        match *self.0 {
            Record::DetectorModel(_) => BufferKind::DetectorModel,
            Record::TripletJob(_) => BufferKind::TripletJob,
            Record::Seeds(_) => BufferKind::Seeds,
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

    fn is_not(&self, expected: BufferKind) -> Error {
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
