//! HGCal layer clusters.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hep_tables::{EventId, Rows, Schema};
pub use hgcal_layerclusters::Settings;
use hgcal_layerclusters::{Clusterer, Clusters, Hits, Labels};

use crate::columns::{Table, table};
use crate::frame::{Run, Sink, execute};
use crate::plot::{Marks, Plot};
use crate::{Error, Job, Options, Report, Result};

/// Hits that have all of these are scintillator tiles.
const SCINTILLATOR: [&str; 4] = ["eta", "phi", "ieta", "iphi"];

/// Clusters each layer's hits with CLUE, and measures the clusters.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Cluster {
    /// Tables of `x,y,layer,energy`, and optionally `detid,z,sigma_noise`.
    pub hits: Vec<PathBuf>,
    /// Where to write each hit's `rho,cluster,is_seed`.
    pub labels: Option<PathBuf>,
    /// Skips CLUE, and measures the clusters that the hits' own `cluster` column gives. An
    /// `is_seed` column is optional.
    pub measure_only: bool,
    /// The parameters of CLUE and of the positions.
    pub settings: Settings,
}

impl Job for Cluster {
    fn run(&self, options: &Options) -> Result<Report> {
        if self.measure_only && self.labels.is_some() {
            return Err(Error::settings(
                "--measure-only finds no labels for --labels to write",
            ));
        }
        execute("hgcal cluster", self, options, |run| {
            let (columns, events) = run.open_events(&self.hits, &self.schema())?;
            check_kind(&columns, run)?;
            let mut sinks = vec![run.sink(self.cluster_columns(Clusters::default()))];
            sinks.extend(self.labels.as_deref().map(|path| Sink {
                path: Some(path),
                blank: self.label_columns(Labels::default()),
                follows_input: true,
            }));
            let (mut display, mut n_hits, mut n_noise) = (None, 0, 0);
            let wants_plot = run.wants_plot();
            run.stream(
                events,
                sinks,
                |backend| Clusterer::new(self.settings.clone(), backend).map_err(Error::settings),
                |clusterer, origin, rows| {
                    let mut tally = (None, 0, 0);
                    let tables = self.process(clusterer, origin.id, &rows, |hits, cluster| {
                        let n_noise = cluster.iter().filter(|&&label| label < 0).count();
                        let is_drawn = wants_plot && origin.is_first;
                        tally = (
                            is_drawn.then(|| plot(hits, cluster)),
                            cluster.len(),
                            n_noise,
                        );
                    })?;
                    Ok((tables, tally))
                },
                |_, _, (plot, hits, noise)| {
                    display = display.take().or(plot);
                    (n_hits, n_noise) = (n_hits + hits, n_noise + noise);
                    Ok(())
                },
            )?;
            run.report.notes.push(format!(
                "{n_hits} hits, of which {n_noise} are in no cluster"
            ));
            run.plot(|| display.unwrap_or_else(|| plot(&Hits::new(&[], &[], &[], &[]), &[])))
        })
    }
}

impl Cluster {
    /// The job with CMSSW's settings for silicon.
    pub fn new(hits: impl Into<PathBuf>) -> Self {
        Self {
            hits: vec![hits.into()],
            labels: None,
            measure_only: false,
            settings: Settings::default(),
        }
    }

    fn schema(&self) -> Schema {
        let required = ["x", "y", "layer", "energy"]
            .into_iter()
            .chain(self.measure_only.then_some("cluster"));
        let schema = Schema::new(required).optional(["detid", "z", "sigma_noise", "time"]);
        schema
            .optional(SCINTILLATOR)
            .optional(self.measure_only.then_some("is_seed"))
    }

    /// An event's clusters, and its labels if they are wanted. `inspect` sees each hit's cluster.
    fn process(
        &self,
        clusterer: &mut Clusterer,
        id: EventId,
        rows: &Rows,
        inspect: impl FnOnce(&Hits, &[i32]),
    ) -> Result<Vec<Table>> {
        let (x, y, layer, energy) = (
            rows.column("x")?,
            rows.column("y")?,
            rows.column("layer")?,
            rows.column("energy")?,
        );
        let (z, sigma_noise, detid) = (
            rows.optional("z")?,
            rows.optional("sigma_noise")?,
            rows.optional("detid")?,
        );
        let mut hits = Hits::new(&x, &y, &layer, &energy);
        (hits.z, hits.sigma_noise, hits.detid) =
            (z.as_deref(), sigma_noise.as_deref(), detid.as_deref());
        let blame =
            |cause: hgcal_layerclusters::Error| Error::in_rows(rows, cause.row(), id, cause);
        if self.measure_only {
            let (cluster, is_seed) = (rows.column("cluster")?, rows.optional("is_seed")?);
            let clusters = clusterer
                .measure(&hits, &cluster, is_seed.as_deref())
                .map_err(blame)?;
            inspect(&hits, &cluster);
            return Ok(vec![self.cluster_columns(clusters)]);
        }
        let found = clusterer.run(&hits).map_err(blame)?;
        inspect(&hits, &found.labels.cluster);
        let mut tables = vec![self.cluster_columns(found.clusters)];
        tables.extend(
            self.labels
                .is_some()
                .then(|| self.label_columns(found.labels)),
        );
        Ok(tables)
    }

    fn cluster_columns(&self, clusters: Clusters) -> Table {
        let mut columns = table! {
            "cluster": clusters.label,
            "layer": clusters.layer,
            "seed_detid": clusters.seed_detid,
            "cells": clusters.cells,
            "energy": clusters.energy,
            "x": clusters.x,
            "y": clusters.y,
            "z": clusters.z,
        };
        if self.settings.report_sums {
            let sums = clusters.sums.unwrap_or_default();
            columns.extend(table! { "leading_hit": sums.leading_hit, "weight": sums.weight, "weighted_x": sums.weighted_x, "weighted_y": sums.weighted_y });
        }
        columns
    }

    fn label_columns(&self, labels: Labels) -> Table {
        let mut columns =
            table! { "rho": labels.rho, "cluster": labels.cluster, "is_seed": labels.is_seed };
        if self.settings.report_links {
            let links = labels.links.unwrap_or_default();
            columns.extend(table! { "nearest_higher": links.nearest_higher, "delta": links.delta });
        }
        columns
    }
}

fn check_kind(columns: &Rows, run: &mut Run) -> Result<()> {
    if SCINTILLATOR.iter().all(|name| columns.has(name)) {
        let cause = "the columns eta, phi, ieta and iphi mark scintillator hits, and only silicon is supported";
        return Err(Error::in_file(columns.path(), cause));
    }
    if columns.has("time") {
        run.report
            .warn("the hits' times are not used: clusters get no time");
    }
    Ok(())
}

/// The layer with the most hits.
fn plot(hits: &Hits, cluster: &[i32]) -> Plot {
    let mut counts = BTreeMap::<i32, usize>::new();
    hits.layer
        .iter()
        .for_each(|&layer| *counts.entry(layer).or_default() += 1);
    let layer = counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .map_or(0, |(layer, _)| layer);
    let point = |row: usize| {
        (
            (hits.x[row].into(), hits.y[row].into()),
            usize::try_from(cluster[row]).ok(),
        )
    };
    let points = (0..hits.len())
        .filter(|&row| hits.layer[row] == layer)
        .map(point)
        .collect();
    Plot {
        title: format!("HGCal layer {layer} of the first event: hits by cluster, noise in grey"),
        labels: ["x, cm", "y, cm"],
        marks: Marks::Event {
            points,
            lines: Vec::new(),
        },
    }
}
