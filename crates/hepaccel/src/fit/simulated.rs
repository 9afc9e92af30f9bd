//! A fit around the simulated splines, with data drawn at a known point.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spline_monolith::KnotColumns;

use crate::columns::{Table, table};

pub(crate) const FIT: &str = "\
# The data were drawn at dial_0 = 1, dial_3 = -1 and norm_resonant = 1.15,
# with the other parameters at their prior centres.
events: events.csv
weight: base_weight
splines: knots.csv
systematics: [systematics.yaml, norms.yaml]
statistic: Poisson
samples:
  - name: forward
    cuts: {angle: [0, 0.4]}
    bins: {energy: [0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 2.25, 2.5, 3]}
    data: data.csv
  - name: wide
    cuts: {angle: [0.4, 1]}
    bins: {energy: [0, 0.5, 1, 1.5, 2, 2.5, 3], angle: [0.4, 0.7, 1]}
    data: data.csv
";

pub(crate) const NORMS: &str = "\
Systematics:
- Systematic:
    Names: {FancyName: norm_elastic}
    Type: Norm
    ParameterGroup: Xsec
    ParameterValues: {PreFitValue: 1.0}
    Error: 0.1
    ParameterBounds: [0, 3]
    StepScale: {MCMC: 0.2}
    Mode: [0]
    Correlations: [{norm_resonant: 0.3}]
- Systematic:
    Names: {FancyName: norm_resonant}
    Type: Norm
    ParameterGroup: Xsec
    ParameterValues: {PreFitValue: 1.0}
    Error: 0.2
    ParameterBounds: [0, 3]
    StepScale: {MCMC: 0.2}
    Mode: [1]
    Correlations: [{norm_elastic: 0.3}]
";

/// Each is on a knot, so the data need no interpolation.
const TRUE_DIALS: [(u32, f64); 2] = [(0, 1.0), (3, -1.0)];
const TRUE_NORMS: [f64; 2] = [1.0, 1.15];

/// The tables `events.csv` and `data.csv`.
pub(crate) fn tables(knots: KnotColumns, n_events: usize, seed: u64) -> [Table; 2] {
    // An event's energy follows the dial that raises it most, so that the dials can be told apart.
    let (mut strongest, mut true_weight) = (vec![(1.0, None); n_events], vec![1.0; n_events]);
    for (row, (&x, &y)) in knots.x.iter().zip(knots.y).enumerate() {
        let (event, dial) = (knots.event[row] as usize, knots.dial[row]);
        if x == 1.0 && y > strongest[event].0 {
            strongest[event] = (y, Some(dial));
        }
        if TRUE_DIALS.contains(&(dial, x)) {
            true_weight[event] *= y;
        }
    }
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(u64::MAX);
    let (mut energy, mut angle, mut mode, mut base_weight) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut observed = Vec::new();
    for (event, (_, dial)) in strongest.into_iter().enumerate() {
        let mut uniform = || random.random::<f32>();
        let bump = uniform() + uniform() - 1.0;
        energy.push(dial.map_or(1.5 + 1.5 * bump, |dial| {
            0.35 + 0.28 * dial as f32 + 0.2 * bump
        }));
        let is_resonant = uniform() < 0.4;
        angle.push(if is_resonant {
            uniform().sqrt()
        } else {
            uniform() * uniform()
        });
        mode.push(u32::from(is_resonant));
        let weight = 1.5 + uniform();
        base_weight.push(weight);
        // Poisson's distribution, as the arrivals within the expected count.
        let mut left =
            f64::from(weight) * true_weight[event] * TRUE_NORMS[usize::from(is_resonant)];
        let mut arrives = || {
            left += f64::from(gpu_core::math::ln(1.0 - uniform()));
            left > 0.0
        };
        observed.extend(std::iter::from_fn(|| arrives().then_some(event)));
    }
    let of_observed = |values: &[f32]| {
        observed
            .iter()
            .map(|&event| values[event])
            .collect::<Vec<_>>()
    };
    let data = table! { "energy": of_observed(&energy), "angle": of_observed(&angle) };
    [
        table! { "energy": energy, "angle": angle, "mode": mode, "base_weight": base_weight },
        data,
    ]
}
