//! Tunes a step size to a mean acceptance, by Hoffman and Gelman's dual averaging.

use libm::{exp, log, pow};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StepSize {
    /// This and the next two are logarithms.
    first: f64,
    latest: f64,
    average: f64,
    /// The mean amount by which acceptance fell short.
    shortfall: f64,
    n_updates: f64,
}

impl StepSize {
    pub fn new(first: f64) -> Self {
        let first = log(first);
        Self {
            first,
            latest: first,
            average: first,
            shortfall: 0.0,
            n_updates: 0.0,
        }
    }

    pub fn get(&self, is_tuning: bool) -> f64 {
        exp(if is_tuning { self.latest } else { self.average })
    }

    pub fn update(&mut self, shortfall: f64) {
        self.n_updates += 1.0;
        self.shortfall += (shortfall - self.shortfall) / (self.n_updates + 10.0);
        let change = -self.shortfall * self.n_updates.sqrt() / 0.1;
        self.latest = self.first + change.clamp(-30.0, 3.0);
        self.average += (self.latest - self.average) * pow(self.n_updates, -0.75);
    }
}
