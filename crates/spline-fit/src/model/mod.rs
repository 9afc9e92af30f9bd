//! The events of all samples, laid out for evaluation.
//!
//! Selected events are sorted by bin, and each bin is padded to whole groups of 32 with events of
//! weight 0. So a bin is a run of groups, and a group sums to one pair of numbers.

mod build;
mod classify;
mod dials;
mod fingerprint;
mod select;

use std::fmt;
use std::sync::{Arc, OnceLock};

use gpu_core::EsProduct;
use spline_monolith::internals::{self, TILE_EVENTS};
use spline_monolith::{Interpolation, Monolith};

use crate::classes::Classes;
use crate::cuda::{DeviceModel, DeviceRuns};
use crate::error::Result;
use crate::kernels::GROUP_EVENTS;
use crate::parameter::Kind;
use crate::parameters::Parameters;
use crate::sample::{Axis, Sample};
use crate::spans::Spans;
pub(crate) use fingerprint::Fingerprint;
pub(crate) use select::check_counts;

pub(crate) const GROUP: usize = GROUP_EVENTS as usize;
pub(crate) const TILE_GROUPS: usize = TILE_EVENTS / GROUP;

/// Parameters and samples, ready for any number of [`Likelihood`](crate::Likelihood)s.
///
/// It never changes once built, and needs nothing that it was built from. Clones share the storage,
/// on the host and on each device.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Storage>);

pub(crate) struct Storage {
    pub parameters: Parameters,
    pub samples: Vec<SampleOutline>,
    /// Each sample's data; `None` for Asimov data.
    pub observed: Vec<Option<Vec<f64>>>,
    warnings: Vec<String>,
    /// The responses to free parameters, and the parameter of each dial.
    pub monolith: Monolith,
    pub dial_parameters: Vec<usize>,
    pub n_responses: usize,
    /// For each event, all of its weight that no free parameter changes.
    pub bases: Vec<f64>,
    /// `None` if all are 0.
    pub event_classes: Option<Vec<u32>>,
    pub classes: Classes,
    /// For each input of each sample, where each of its events went.
    pub places: Vec<Vec<u32>>,
    pub group_bins: Vec<u32>,
    /// Sums groups into bins.
    pub bin_spans: Spans,
    /// Each chunk's first bin, then their total.
    pub chunk_starts: Vec<u32>,
    slope_layout: OnceLock<SlopeLayout>,
    fingerprint: OnceLock<u64>,
    pub on_devices: EsProduct<DeviceModel>,
}

/// Where the pieces of a gradient go, and how they are summed.
pub(crate) struct SlopeLayout {
    /// Each run has a slope for each group of its tile.
    pub run_places: Vec<u32>,
    /// The tile of the run at each place, and the run's position in it.
    pub placed_runs: Vec<[u32; 2]>,
    pub dial_spans: Spans,
    pub event_places: Vec<u32>,
    pub class_spans: Spans,
    pub curve_places: Vec<u32>,
    pub knob_spans: Spans,
    pub on_devices: EsProduct<DeviceRuns>,
}

/// What a [`Model`] keeps of a [`Sample`] for its users.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SampleOutline {
    /// The sample's name.
    pub name: String,
    /// Its handler.
    pub handler: String,
    /// Its axes.
    pub axes: Vec<Axis>,
    /// The number of its bins.
    pub n_bins: usize,
    /// The number of its inputs.
    pub n_inputs: usize,
    /// The events of all its inputs.
    pub n_events: usize,
    /// Those that pass its cuts and lie in its bins.
    pub n_selected: usize,
}

impl Model {
    /// Selects and bins the events, finds the parameters that act on each, folds in the fixed ones
    /// and copies the responses to the others.
    ///
    /// # Errors
    /// Naming the sample, and the event if there is one: edges that do not rise; a variable that is
    /// missing, of the wrong length or not finite; data that is negative or does not fit the bins;
    /// a dial that is no spline parameter; binned splines without modes or axes; a limit passed.
    pub fn new(parameters: &Parameters, samples: &[Sample]) -> Result<Self> {
        let _span = tracing::info_span!("fit.model").entered();
        Ok(Self(Arc::new(build::build(parameters, samples)?)))
    }

    /// The parameters.
    pub fn parameters(&self) -> &Parameters {
        &self.0.parameters
    }

    /// The samples, in order.
    pub fn samples(&self) -> &[SampleOutline] {
        &self.0.samples
    }

    /// What a user should be told: parameters that touch no event, generator codes without a mode,
    /// events outside the binned splines' axes, and empty samples.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The event-by-event responses that are evaluated at each point.
    pub fn n_responses(&self) -> usize {
        self.0.n_responses
    }

    /// The rising values at which the slope of a parameter's `Linear` splines can jump.
    pub fn kinks(&self, parameter: usize) -> Vec<f64> {
        let Storage {
            monolith, classes, ..
        } = &*self.0;
        let inner = |knots: &[f64]| {
            knots
                .get(1..knots.len().saturating_sub(1))
                .unwrap_or_default()
                .to_vec()
        };
        let mut kinks = Vec::new();
        for (index, dial) in monolith.dials().iter().enumerate() {
            if self.0.dial_parameters[index] == parameter
                && dial.interpolation == Interpolation::Linear
            {
                kinks.extend(
                    inner(monolith.knots(index))
                        .iter()
                        .map(|&knot| f64::from(knot as f32)),
                );
            }
        }
        if let Some(Kind::Spline { dial, .. }) =
            self.parameters().get(parameter).map(|found| &found.kind)
            && matches!(
                dial.interpolation,
                Interpolation::Linear | Interpolation::LinearFunc
            )
        {
            let knobs = classes
                .knobs
                .iter()
                .filter(|knob| knob.parameter == parameter);
            kinks.extend(knobs.flat_map(|knob| inner(&knob.knots)));
        }
        kinks.sort_by(f64::total_cmp);
        kinks.dedup_by_key(|kink| *kink as f32);
        kinks
    }
}

impl Storage {
    pub fn n_bins(&self) -> usize {
        self.chunk_starts[self.n_chunks()] as usize
    }

    pub fn n_chunks(&self) -> usize {
        self.chunk_starts.len() - 1
    }

    pub fn n_tiles(&self) -> usize {
        self.bases.len().div_ceil(TILE_EVENTS)
    }

    pub fn fingerprint(&self) -> u64 {
        // Hashed outside the cell, since a thread that waits in rayon's pool may come here again.
        let known = self.fingerprint.get().copied();
        let fingerprint = known.unwrap_or_else(|| fingerprint::of(self));
        *self.fingerprint.get_or_init(|| fingerprint)
    }

    pub fn slope_layout(&self) -> &SlopeLayout {
        self.slope_layout.get_or_init(|| {
            let tiles = 0..self.n_tiles();
            let dials = |tile| internals::run_dials(&self.monolith, tile);
            let runs: Vec<_> = tiles.clone().flat_map(dials).collect();
            let (dial_spans, run_places) =
                Spans::by_key(runs.into_iter(), self.dial_parameters.len(), TILE_GROUPS);
            let mut placed_runs = vec![[0; 2]; run_places.len()];
            let runs = tiles.flat_map(|tile| {
                (0..dials(tile).count() as u32).map(move |run| [tile as u32, run])
            });
            for (run, &place) in runs.zip(&run_places) {
                placed_runs[place as usize] = run;
            }
            let classes = self
                .event_classes
                .iter()
                .flatten()
                .map(|&class| class as usize);
            let (class_spans, event_places) = Spans::by_key(classes, self.classes.len(), 1);
            let knobs = self.classes.curves.iter().map(|curve| curve.knob as usize);
            let (knob_spans, curve_places) = Spans::by_key(knobs, self.classes.knobs.len(), 1);
            SlopeLayout {
                run_places,
                placed_runs,
                dial_spans,
                event_places,
                class_spans,
                curve_places,
                knob_spans,
                on_devices: EsProduct::default(),
            }
        })
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Model")
            .field("n_parameters", &self.parameters().len())
            .field("samples", &self.samples())
            .field("n_responses", &self.n_responses())
            .finish_non_exhaustive()
    }
}
