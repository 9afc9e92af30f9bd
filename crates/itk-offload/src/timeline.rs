//! When and where work items started and ended.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};
use std::time::{Duration, Instant};

use serde_json::json;

const MAX_STAMPS: usize = 1 << 16;

/// What happened to a work item. The number is the `eventType` of the CSV form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StampKind {
    /// It began to run.
    Started = 0,
    /// It gave its result.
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
    /// The ordinal of the GPU that it ran on, or `None` for the CPU.
    pub device: Option<usize>,
    /// The number of the context that it ran in, from 0. A context runs one item at a time.
    pub context: u64,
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
        self.stamps().try_for_each(|stamp| {
            let milliseconds = stamp.time.as_secs_f64() * 1e3;
            let (work_id, kind) = (stamp.work_id, stamp.kind as u8);
            writeln!(out, "{work_id},{kind},{milliseconds:.6}")
        })
    }

    /// Writes a trace for Perfetto or `chrome://tracing`: a process for each device, a thread for each
    /// context, and a slice for each item that has both its stamps.
    ///
    /// # Errors
    /// Those of `out`.
    pub fn write_chrome_trace(&self, out: impl Write) -> io::Result<()> {
        let microseconds = |time: Duration| time.as_nanos() as f64 / 1e3;
        let (mut starts, mut devices, mut events) = (HashMap::new(), Vec::new(), Vec::new());
        for stamp in self.stamps() {
            let pid = stamp.device.map_or(0, |ordinal| ordinal + 1);
            if !devices.contains(&pid) {
                devices.push(pid);
                let name = (stamp.device).map_or("cpu".into(), |ordinal| format!("cuda:{ordinal}"));
                events.push(
                    json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}),
                );
            }
            if stamp.kind == StampKind::Started {
                starts.insert(stamp.work_id, stamp.time);
            } else if let Some(start) = starts.remove(&stamp.work_id) {
                events.push(json!({
                    "ph": "X",
                    "name": format!("work {}", stamp.work_id),
                    "pid": pid,
                    "tid": stamp.context,
                    "ts": microseconds(start),
                    "dur": microseconds(stamp.time - start),
                    "args": {"succeeded": stamp.kind == StampKind::Succeeded},
                }));
            }
        }
        Ok(serde_json::to_writer(out, &json!({"traceEvents": events}))?)
    }

    pub(crate) fn stamp(
        &mut self,
        work_id: u64,
        kind: StampKind,
        device: Option<usize>,
        context: u64,
    ) {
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
            device,
            context,
        });
    }
}
