//! The one loop over events.

use std::path::Path;

use gpu_core::Backend;
use hep_tables::{Encoded, Grouping, Layout, Writer};
use tracing::info_span;

use super::{Devices, Origin, Run, Source, pipeline};
use crate::columns::{Table, n_rows, with_id};
use crate::{Error, Result};

/// More streams than this gain nothing, since one thread reads and one writes.
const MOST_DEFAULT_STREAMS: usize = 16;

/// A table to write.
pub(crate) struct Sink<'a> {
    /// `None` is standard output.
    pub path: Option<&'a Path>,
    /// Its columns without rows, for an input without events.
    pub blank: Table,
    /// Whether it has a row for each input row, and so keeps the input's order.
    pub follows_input: bool,
}

/// An event's rows for one sink.
enum Part {
    Ready(Encoded),
    /// To be put in the order of the lines on which its input rows lay scattered.
    Unsorted(Vec<u64>, Table),
}

/// An event that a stream is through with.
struct Done<Tally> {
    origin: Origin,
    parts: Vec<Part>,
    n_rows: usize,
    tally: Tally,
}

impl<'a> Run<'a> {
    /// The job's main output.
    pub fn sink(&self, blank: Table) -> Sink<'a> {
        Sink {
            path: self.options.output.as_deref(),
            blank,
            follows_input: false,
        }
    }

    /// Reads, processes and writes events, all at once and over all devices.
    ///
    /// - `start` makes a stream's engine, on a back end that is never `Auto`.
    /// - `process`, on that stream's thread, gives an event's rows for each sink, and a tally.
    /// - `collect` gets the tallies in the events' order.
    pub fn stream<Event: Send, Engine: Send, Tally: Send>(
        &mut self,
        mut source: Source<Event>,
        sinks: Vec<Sink>,
        start: impl Fn(Backend) -> Result<Engine> + Sync,
        process: impl Fn(&mut Engine, &Origin, Event) -> Result<(Vec<Table>, Tally)> + Sync,
        mut collect: impl FnMut(&mut Self, &Origin, Tally) -> Result<()>,
    ) -> Result<()> {
        self.has_streamed = true;
        let mut writers = Vec::new();
        for sink in &sinks {
            let writer = writers.push_mut(self.create_table(sink.path)?);
            if self.options.jagged {
                if !writer.holds_metadata() {
                    return Err(Error::settings(
                        "--jagged needs outputs that are .root or .parquet files",
                    ));
                }
                writer.set_layout(Layout::Jagged);
            }
            writer.write(&with_id(source.blank_id, sink.blank.clone()))?;
        }
        let wanted = if self.is_cpu_only {
            Backend::Cpu
        } else {
            self.options.backend
        };
        let devices = Devices::for_input(wanted, &self.inputs.ledger().files)?;
        let backends = self.take(devices);
        let n_streams = self.n_streams(backends.len());
        let (is_scattered, lines) = (self.inputs.grouping() == Grouping::Scattered, source.lines);
        let is_jagged = self.options.jagged;
        let encoders: Vec<_> = writers.iter().map(Writer::encoder).collect();

        let work = |engine: &mut Engine, (origin, event): (Origin, Event)| {
            let _span = info_span!("process", event = origin.id.event).entered();
            let lines = is_scattered.then(|| lines(&event).to_vec());
            let (tables, tally) = process(engine, &origin, event)?;
            let names = |table: &Table| {
                table
                    .iter()
                    .map(|(name, _)| name.clone())
                    .collect::<Vec<_>>()
            };
            if sinks
                .iter()
                .zip(&tables)
                .any(|(sink, table)| names(&sink.blank) != names(table))
            {
                return Err(origin.blame("its optional columns are not those of the first file"));
            }
            let _span = info_span!("encode").entered();
            let n_rows = tables.first().map_or(0, n_rows);
            let parts = tables.into_iter().zip(&sinks).zip(&encoders);
            let parts = parts.map(|((table, sink), encoder)| match &lines {
                Some(lines) if sink.follows_input && !is_jagged => {
                    Part::Unsorted(lines.clone(), with_id(origin.id, table))
                }
                _ => Part::Ready(encoder.encode_event(origin.id, &table)),
            });
            Ok(Done {
                parts: parts.collect(),
                origin,
                n_rows,
                tally,
            })
        };
        let mut finish = |done: Done<Tally>| {
            let _span = info_span!("write").entered();
            for (writer, part) in writers.iter_mut().zip(done.parts) {
                match part {
                    Part::Ready(rows) => writer.append(rows),
                    Part::Unsorted(lines, table) => writer.write_sorted(&lines, &table),
                }?;
            }
            self.report.n_events += 1;
            self.report.n_rows += done.n_rows as u64;
            collect(self, &done.origin, done.tally)?;
            let fraction = self.inputs.ledger().fraction_read;
            self.progress(self.report.n_events, "events", fraction, "")
        };
        let mut events =
            std::iter::from_fn(|| info_span!("read").in_scope(&mut source.next).transpose()).fuse();

        // The first engine checks the settings even if there are no events.
        let mut first = start(backends[0])?;
        if let Some(n_streams) = n_streams {
            let (mut first, start, work) = (Some(first), &start, &work);
            let worker = |&backend: &Backend| {
                let mut engine = first.take();
                move |event| {
                    let engine = match &mut engine {
                        Some(engine) => engine,
                        None => engine.insert(start(backend)?),
                    };
                    match backend {
                        // In the pool, so that streams take no more cores than were granted.
                        Backend::Cpu => rayon::scope(|_| work(engine, event)),
                        _ => work(engine, event),
                    }
                }
            };
            let workers = backends.iter().cycle().take(n_streams).map(worker);
            pipeline::run(events, workers.collect(), &mut finish)?;
        } else {
            events.try_for_each(|event| finish(work(&mut first, event?)?))?;
        }
        for (sink, writer) in sinks.iter().zip(writers) {
            self.keep(sink.path, writer);
        }
        Ok(())
    }

    /// `None` if the calling thread should do everything.
    fn n_streams(&self, n_devices: usize) -> Option<usize> {
        let default = rayon::current_num_threads()
            .min(MOST_DEFAULT_STREAMS)
            .max(n_devices);
        let n_streams = self.options.streams.or((default > 1).then_some(default));
        // A thread of a pool must not wait for threads that need that pool.
        n_streams.filter(|_| rayon::current_thread_index().is_none())
    }
}
