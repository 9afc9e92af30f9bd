//! A hash of all that decides a model's results.

use std::hash::Hasher;

use bytemuck::Pod;
use rayon::prelude::*;
use spline_monolith::internals;
use twox_hash::XxHash64;

use super::Storage;

/// Hashes lists, each with its length, so that no two run together.
#[derive(Default)]
pub(crate) struct Fingerprint(XxHash64);

impl Fingerprint {
    pub fn add<T: Pod>(&mut self, values: &[T]) -> &mut Self {
        self.0.write_u64(values.len() as u64);
        self.0.write(bytemuck::cast_slice(values));
        self
    }

    pub fn finish(&self) -> u64 {
        self.0.finish()
    }
}

pub(super) fn of(model: &Storage) -> u64 {
    let mut all = Fingerprint::default();
    for parameter in model.parameters.iter() {
        all.add(parameter.name.as_bytes())
            .add(&[parameter.centre, parameter.sigma, parameter.step_scale])
            .add(&parameter.bounds)
            .add(
                &[
                    parameter.flat_prior,
                    parameter.fixed,
                    parameter.kind.needs_callback(),
                ]
                .map(u8::from),
            )
            .add(parameter.circular.as_slice())
            .add(parameter.flip.as_slice());
        for (other, correlation) in &parameter.correlations {
            all.add(other.as_bytes()).add(&[*correlation]);
        }
    }
    for sample in &model.samples {
        all.add(sample.name.as_bytes()).add(&[sample.n_bins]);
    }
    for (index, dial) in model.monolith.dials().iter().enumerate() {
        all.add(dial.interpolation.to_string().as_bytes())
            .add(model.monolith.knots(index));
    }
    for knob in &model.classes.knobs {
        all.add(&[knob.parameter]).add(&knob.knots);
    }
    let of_tile = |tile| {
        let (runs, events, rows) = internals::tile_contents(&model.monolith, tile);
        Fingerprint::default()
            .add(runs)
            .add(events)
            .add(rows)
            .finish()
    };
    let tiles: Vec<_> = (0..model.n_tiles()).into_par_iter().map(of_tile).collect();
    all.add(&tiles)
        .add(&model.dial_parameters)
        .add(&model.bases)
        .add(&model.group_bins)
        .add(model.event_classes.as_deref().unwrap_or_default())
        .add(&model.classes.starts)
        .add(&model.classes.curves)
        .add(&model.classes.cubics)
        .finish()
}
