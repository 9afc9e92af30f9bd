//! A small analysis with a little of everything, and its likelihood in plain double precision.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spline_fit::{
    Axis, BinnedSplines, Column, Cut, Data, Events, Filter, Input, Kind, Mode, Model, Modes,
    NegativeWeights, Parameter, Parameters, Sample, Settings,
};
use spline_monolith::simulate::Simulation;
use spline_monolith::{Interpolation, Monolith};

const N_DIALS: usize = 6;
const FIXED_DIAL: usize = 2;
/// It applies to the second sample alone.
const FAR_DIAL: usize = 4;
const BINNED: usize = N_DIALS;
const NORM_ALL: usize = N_DIALS + 1;
const NORM_MODE: usize = N_DIALS + 2;
const NORM_FIXED: usize = N_DIALS + 3;
const ENERGY_EDGES: [f64; 6] = [0.0, 0.1, 0.5, 1.0, 2.0, 2.5];
const ANGLE_EDGES: [f64; 9] = [-1.0, -0.7, -0.5, -0.2, 0.0, 0.2, 0.5, 0.7, 0.9];

struct Channel {
    energy: Vec<f64>,
    angle: Vec<f64>,
    /// Generator codes: ±1 is mode 0, 11 is mode 1, and 99 has none.
    code: Vec<f64>,
    weight: Vec<f64>,
    splines: Monolith,
}

/// The first two channels make the sample `near`, in two dimensions; the third makes `far`.
pub struct Analysis {
    pub parameters: Parameters,
    channels: [Channel; 3],
}

/// The binned response of mode 1 in an energy bin of width 1: straight on each side of 0.
fn binned_values(bin: usize) -> [f64; 3] {
    [0.2 + 0.5 * bin as f64, 1.0, 1.3]
}

impl Analysis {
    pub fn new(n_events: usize) -> Self {
        let channel = |seed: u64| {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            let mut draw = |low: f64, high: f64| -> Vec<f64> {
                (0..n_events)
                    .map(|_| random.random_range(low..high))
                    .collect()
            };
            let mut simulation = Simulation::default();
            (simulation.n_events, simulation.n_dials) = (n_events, N_DIALS);
            // One channel has other knots, so each parameter has two dials.
            (simulation.n_knots, simulation.seed) = (if seed == 1 { 4 } else { 7 }, seed);
            Channel {
                energy: draw(0.0, 3.0),
                angle: draw(-1.0, 1.0),
                code: (draw(0.0, 4.0)
                    .iter()
                    .map(|&pick| [1.0, -1.0, 11.0, 99.0][pick as usize]))
                .collect(),
                weight: draw(-0.02, 0.4),
                splines: simulation.monolith().unwrap(),
            }
        };
        let spline = |name: &str, kind| Parameter::new(name, Kind::spline(name, kind), 0.0, 1.0);
        let norm = |name, filter| Parameter::new(name, Kind::Norm(filter), 1.0, 0.2);
        let mut by_mode = Filter::default();
        by_mode.modes = vec![0];
        by_mode.cuts = vec![("energy".into(), vec![[0.0, 0.7], [1.5, 2.2]])];
        let mut list: Vec<_> = (0..N_DIALS)
            .map(|dial| spline(&format!("dial_{dial}"), Interpolation::TSpline3))
            .chain([spline("binned", Interpolation::Linear)])
            .chain([
                norm("all", Filter::default()),
                norm("mode", by_mode.clone()),
                norm("fixed", by_mode),
            ])
            .collect();
        (list[FIXED_DIAL].fixed, list[FIXED_DIAL].centre) = (true, 0.7);
        (list[NORM_FIXED].fixed, list[NORM_FIXED].centre) = (true, 1.1);
        list[FAR_DIAL].samples = vec!["F*".into()];
        list[1].flat_prior = true;
        list[0].correlations = vec![("all".into(), 0.6)];
        list[NORM_ALL].correlations = vec![("dial_0".into(), 0.6)];
        Self {
            parameters: Parameters::new(list).unwrap(),
            channels: [0, 1, 2].map(channel),
        }
    }

    pub fn model(&self) -> Model {
        let modes = Modes::new(vec![
            Mode::new("QE", vec![1], "qe"),
            Mode::new("RES", vec![11], "res"),
        ]);
        let mut binned = BinnedSplines::new(vec![vec![0.0, 1.0, 2.0]]).unwrap();
        for bin in 0..2 {
            binned
                .add(
                    "binned",
                    "res",
                    &[bin],
                    &[-1.0, 0.0, 1.0],
                    &binned_values(bin),
                )
                .unwrap();
        }
        let [first, second, third] = self.channels.each_ref().map(|channel| {
            let events = Events::new(channel.energy.len())
                .with("energy", &channel.energy)
                .with("angle", &channel.angle)
                .with("mode", &channel.code);
            let mut input = Input::new(events);
            input.events.weight = Column::Values(&channel.weight);
            input.splines = Some(channel.splines.clone());
            (input.modes, input.binned_splines) = (Some(&modes), Some(&binned));
            input.spline_axes = vec!["energy".into()];
            input
        });
        let energy = Axis::new("energy", ENERGY_EDGES.to_vec());
        let angle = Axis::new("angle", ANGLE_EDGES.to_vec());
        let near = Sample::new("near", vec![energy, angle], vec![first, second]);
        let mut far = Sample::new("far", Vec::new(), vec![third]);
        far.cuts = vec![Cut::new("angle", [-0.5, f64::INFINITY])];
        far.data = Data::Counts(vec![0.15 * self.channels[2].energy.len() as f64]);
        Model::new(&self.parameters, &[near, far]).unwrap()
    }

    /// Points within about two widths of the centres, end to end.
    pub fn points(&self, n_points: usize) -> Vec<f64> {
        let mut random = ChaCha8Rng::seed_from_u64(7);
        let parameters = self
            .parameters
            .iter()
            .cycle()
            .take(n_points * self.parameters.len());
        let value = |parameter: &Parameter| match parameter.fixed {
            true => parameter.centre,
            false => parameter.centre + parameter.sigma * random.random_range(-2.4..2.4),
        };
        parameters.map(value).collect()
    }

    /// The sums of weights and of their squares in all bins, and the number of negative weights.
    pub fn fill(&self, point: &[f64], settings: &Settings) -> (Vec<f64>, Vec<f64>, u64) {
        let n_near = (ENERGY_EDGES.len() - 1) * (ANGLE_EDGES.len() - 1);
        let (mut mc, mut w2, mut n_negative) = (vec![0.0; n_near + 1], vec![0.0; n_near + 1], 0);
        let find =
            |edges: &[f64], x: f64| edges.windows(2).position(|bin| bin[0] <= x && x < bin[1]);
        for (index, channel) in self.channels.iter().enumerate() {
            for (event, (&energy, &angle)) in channel.energy.iter().zip(&channel.angle).enumerate()
            {
                let bin = match (
                    index,
                    find(&ENERGY_EDGES, energy),
                    find(&ANGLE_EDGES, angle),
                ) {
                    (2, ..) if angle >= -0.5 => n_near,
                    (0 | 1, Some(x), Some(y)) => y * (ENERGY_EDGES.len() - 1) + x,
                    _ => continue,
                };
                let weight = channel.weigh(event, point, index == 2);
                n_negative += u64::from(weight < 0.0);
                if weight > 0.0 || settings.negative_weights == NegativeWeights::Keep {
                    mc[bin] += weight;
                    w2[bin] += weight * weight;
                }
            }
        }
        (mc, w2, n_negative)
    }

    pub fn total(&self, point: &[f64], settings: &Settings, data: &[f64]) -> f64 {
        let (mc, mut w2, _) = self.fill(point, settings);
        if !settings.update_w2 {
            w2 = self.fill(&self.parameters.centres(), settings).1;
        }
        let bins = (0..data.len()).map(|bin| settings.statistic.value(data[bin], mc[bin], w2[bin]));
        let pull = |index: usize| {
            (point[index] - self.parameters[index].centre) / self.parameters[index].sigma
        };
        let (a, b) = (pull(0), pull(NORM_ALL));
        let others: f64 = (2..point.len())
            .filter(|&index| index != NORM_ALL)
            .map(|index| pull(index).powi(2))
            .sum();
        bins.sum::<f64>() + 0.5 * (others + (a * a - 1.2 * a * b + b * b) / 0.64)
    }
}

impl Channel {
    fn weigh(&self, event: usize, point: &[f64], is_far: bool) -> f64 {
        let (energy, code) = (self.energy[event], self.code[event]);
        let mut weight = self.weight[event] * point[NORM_ALL];
        if code.abs() == 1.0 && (energy <= 0.7 || (1.5 < energy && energy <= 2.2)) {
            weight *= point[NORM_MODE] * point[NORM_FIXED];
        }
        if code == 11.0 && energy < 2.0 {
            let ([low, middle, high], value) = (binned_values(energy as usize), point[BINNED]);
            let slope = if value < 0.0 {
                middle - low
            } else {
                high - middle
            };
            weight *= (middle + slope * value).max(0.0);
        }
        for (dial, rows) in self
            .splines
            .responses(event)
            .filter(|(dial, _)| is_far || *dial != FAR_DIAL)
        {
            let knots = self.splines.knots(dial);
            let segment = (1..rows.len())
                .filter(|&knot| knots[knot] <= point[dial])
                .count();
            let ([y, b, c, d], u) = (rows[segment].map(f64::from), point[dial] - knots[segment]);
            weight *= y + b * u + c * u * u + d * u * u * u;
        }
        weight
    }
}
