//! Ways to make events and to compare results.

use std::fmt::Debug;

use hgcal_layerclusters::simulate::Simulation;
use hgcal_layerclusters::{Backend, Clusterer, Clusters, Hits, Labels, Output, Settings};
use test_support::Table;

use crate::reference;

/// An event that owns its columns.
#[derive(Clone, Debug, Default)]
pub struct Event {
    pub x: Vec<f32>,
    pub y: Vec<f32>,
    pub layer: Vec<i32>,
    pub energy: Vec<f32>,
    pub z: Option<Vec<f32>>,
    pub sigma_noise: Option<Vec<f32>>,
    pub detid: Option<Vec<u32>>,
    pub cut_noise: Option<Vec<f32>>,
    pub time: Option<Vec<f32>>,
    pub time_error: Option<Vec<f32>>,
    pub eta: Option<Vec<f32>>,
    pub phi: Option<Vec<f32>>,
    pub ieta: Option<Vec<i32>>,
    pub iphi: Option<Vec<i32>>,
}

impl Event {
    /// Hits given as (x, y, layer, energy).
    pub fn new(hits: impl IntoIterator<Item = (f32, f32, i32, f32)>) -> Self {
        let (x, y, layer, energy) = hits.into_iter().collect();
        Self {
            x,
            y,
            layer,
            energy,
            ..Self::default()
        }
    }

    /// Hits along the x axis of one layer, given as (x, energy).
    pub fn line(hits: impl IntoIterator<Item = (f32, f32)>) -> Self {
        Self::new(hits.into_iter().map(|(x, energy)| (x, 0.0, 0, energy)))
    }

    pub fn from_table(table: &Table) -> Self {
        let optional = |name| table.has(name).then(|| table.column::<f32>(name));
        let layer = optional("layer").unwrap_or_else(|| vec![0.0; table.n_rows()]);
        Self {
            x: optional("x0").unwrap_or_else(|| table.column("x")),
            y: optional("x1").unwrap_or_else(|| table.column("y")),
            layer: layer.into_iter().map(|layer| layer as i32).collect(),
            energy: optional("weight").unwrap_or_else(|| table.column("energy")),
            z: optional("z"),
            sigma_noise: optional("sigma_noise"),
            detid: table.has("detid").then(|| table.column("detid")),
            cut_noise: None,
            time: optional("time"),
            time_error: optional("time_error"),
            eta: optional("eta"),
            phi: optional("phi"),
            ieta: table.has("ieta").then(|| table.column("ieta")),
            iphi: table.has("iphi").then(|| table.column("iphi")),
        }
    }

    /// These rows of `hits`, in this order.
    pub fn select(hits: &Hits, rows: &[usize]) -> Self {
        Self {
            x: pick(hits.x, rows),
            y: pick(hits.y, rows),
            layer: pick(hits.layer, rows),
            energy: pick(hits.energy, rows),
            z: hits.z.map(|column| pick(column, rows)),
            sigma_noise: hits.sigma_noise.map(|column| pick(column, rows)),
            detid: hits.detid.map(|column| pick(column, rows)),
            cut_noise: hits.cut_noise.map(|column| pick(column, rows)),
            time: hits.time.map(|column| pick(column, rows)),
            time_error: hits.time_error.map(|column| pick(column, rows)),
            eta: hits.eta.map(|column| pick(column, rows)),
            phi: hits.phi.map(|column| pick(column, rows)),
            ieta: hits.ieta.map(|column| pick(column, rows)),
            iphi: hits.iphi.map(|column| pick(column, rows)),
        }
    }

    pub fn hits(&self) -> Hits<'_> {
        let mut hits = Hits::new(&self.x, &self.y, &self.layer, &self.energy);
        hits.z = self.z.as_deref();
        hits.sigma_noise = self.sigma_noise.as_deref();
        hits.detid = self.detid.as_deref();
        hits.cut_noise = self.cut_noise.as_deref();
        hits.time = self.time.as_deref();
        hits.time_error = self.time_error.as_deref();
        hits.eta = self.eta.as_deref();
        hits.phi = self.phi.as_deref();
        hits.ieta = self.ieta.as_deref();
        hits.iphi = self.iphi.as_deref();
        hits
    }
}

/// Both kinds of cell, with times.
pub fn whole_detector() -> Simulation {
    let mut simulation = Simulation::default();
    (simulation.showers, simulation.hadrons, simulation.times) = (60, 40, true);
    simulation
}

pub fn pick<T: Copy>(column: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| column[row]).collect()
}

/// The defaults with every optional output on, then changed.
pub fn settings(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    (settings.report_links, settings.report_sums) = (true, true);
    settings.report_members = true;
    change(&mut settings);
    settings
}

pub fn clusterer(settings: &Settings, backend: Backend) -> Clusterer {
    Clusterer::new(settings.clone(), backend).unwrap()
}

/// Runs an event. A GPU must give the CPU's bits.
#[track_caller]
pub fn run(hits: &Hits, settings: &Settings, backend: Backend) -> Output {
    let found = clusterer(settings, backend).run(hits).unwrap();
    if backend != Backend::Cpu {
        assert_same_output(&found, &run(hits, settings, Backend::Cpu));
    }
    found
}

/// As [`run`], and the labels must be the reference's.
#[track_caller]
pub fn check(hits: &Hits, settings: &Settings, backend: Backend) -> Output {
    let found = run(hits, settings, backend);
    assert_same_labels(&found.labels, &reference::label(hits, settings));
    found
}

#[track_caller]
pub fn assert_rows<T: Debug>(
    name: &str,
    found: &[T],
    expected: &[T],
    agree: impl Fn(&T, &T) -> bool,
) {
    assert_eq!(found.len(), expected.len(), "length of {name}");
    let mut wrong = (0..found.len()).filter(|&row| !agree(&found[row], &expected[row]));
    if let Some(row) = wrong.next() {
        let (found, expected, more) = (&found[row], &expected[row], wrong.count());
        panic!("{name}[{row}] is {found:?}, not {expected:?}; {more} more rows differ");
    }
}

#[track_caller]
pub fn assert_equal<T: Debug + PartialEq>(name: &str, found: &[T], expected: &[T]) {
    assert_rows(name, found, expected, T::eq);
}

#[track_caller]
pub fn assert_bits(name: &str, found: &[f32], expected: &[f32]) {
    assert_rows(name, found, expected, |a, b| a.to_bits() == b.to_bits());
}

#[track_caller]
pub fn assert_same_labels(found: &Labels, expected: &Labels) {
    assert_bits("rho", &found.rho, &expected.rho);
    assert_eq!(found.links.is_some(), expected.links.is_some());
    if let (Some(found), Some(expected)) = (&found.links, &expected.links) {
        assert_bits("delta", &found.delta, &expected.delta);
        assert_equal(
            "nearest_higher",
            &found.nearest_higher,
            &expected.nearest_higher,
        );
    }
    assert_equal("is_seed", &found.is_seed, &expected.is_seed);
    assert_equal("cluster", &found.cluster, &expected.cluster);
    assert_eq!(found.n_clusters, expected.n_clusters);
    assert_eq!(found.n_below_cut, expected.n_below_cut);
}

#[track_caller]
pub fn assert_same_clusters(found: &Clusters, expected: &Clusters) {
    assert_equal("label", &found.label, &expected.label);
    assert_equal("layer", &found.layer, &expected.layer);
    assert_equal("seed_detid", &found.seed_detid, &expected.seed_detid);
    assert_equal("cells", &found.cells, &expected.cells);
    assert_bits("energy", &found.energy, &expected.energy);
    assert_eq!(found.sums.is_some(), expected.sums.is_some());
    if let (Some(found), Some(expected)) = (&found.sums, &expected.sums) {
        assert_equal("leading_hit", &found.leading_hit, &expected.leading_hit);
        assert_bits("weight", &found.weight, &expected.weight);
        assert_bits("weighted_x", &found.weighted_x, &expected.weighted_x);
        assert_bits("weighted_y", &found.weighted_y, &expected.weighted_y);
    }
    assert_eq!(found.times.is_some(), expected.times.is_some());
    if let (Some(found), Some(expected)) = (&found.times, &expected.times) {
        assert_bits("time", &found.time, &expected.time);
        assert_bits("time_error", &found.time_error, &expected.time_error);
    }
    assert_eq!(found.members.is_some(), expected.members.is_some());
    if let (Some(found), Some(expected)) = (&found.members, &expected.members) {
        assert_equal("offsets", &found.offsets, &expected.offsets);
        assert_equal("members", &found.rows, &expected.rows);
    }
    assert_bits("x", &found.x, &expected.x);
    assert_bits("y", &found.y, &expected.y);
    assert_bits("z", &found.z, &expected.z);
}

#[track_caller]
pub fn assert_same_output(found: &Output, expected: &Output) {
    assert_same_labels(&found.labels, &expected.labels);
    assert_same_clusters(&found.clusters, &expected.clusters);
}
