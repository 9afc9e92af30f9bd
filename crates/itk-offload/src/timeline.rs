//! When work items started and ended.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::{Duration, Instant};

const MAX_STAMPS: usize = 1 << 16;

/// What happened to a work item. The number is the `eventType` of the CSV form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StampKind {
    /// It began to run.
    Started = 0,
    /// It gave seeds.
    Succeeded = 1,
    /// It gave an error.
    Failed = 2,
}

/// One entry of a [`Timeline`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stamp {
    /// The item's [id](crate::Work::id).
    pub work_id: u64,
    /// What happened.
    pub kind: StampKind,
    /// The time since the factory's first stamp.
    pub time: Duration,
}

/// A factory's latest 65,536 stamps.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    origin: Option<Instant>,
    stamps: VecDeque<Stamp>,
    forgotten: u64,
}

impl Timeline {
    /// The stamps, oldest first.
    pub fn stamps(&self) -> impl ExactSizeIterator<Item = Stamp> {
        self.stamps.iter().copied()
    }

    /// The number of older stamps that made room for these.
    pub fn forgotten(&self) -> u64 {
        self.forgotten
    }

    /// Writes the columns `workId,eventType,time`, as ATLAS does, with times in ms.
    ///
    /// # Errors
    /// Those of `out`.
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        writeln!(out, "workId,eventType,time")?;
        self.stamps().try_for_each(
            |Stamp {
                 work_id,
                 kind,
                 time,
             }| {
                writeln!(
                    out,
                    "{work_id},{},{:.6}",
                    kind as u8,
                    time.as_secs_f64() * 1e3
                )
            },
        )
    }

    pub(crate) fn stamp(&mut self, work_id: u64, kind: StampKind) {
        let now = Instant::now();
        let time = now - *self.origin.get_or_insert(now);
        if self.stamps.len() == MAX_STAMPS {
            self.stamps.pop_front();
            self.forgotten += 1;
        }
        self.stamps.push_back(Stamp {
            work_id,
            kind,
            time,
        });
    }
}
