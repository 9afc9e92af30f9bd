//! A plain serial monolith in MaCh3's layout: a row for every knot, by event, then dial, then knot.
//! A step evaluates every response into an array, and then multiplies each event's.

use spline_monolith::{Interpolation, Monolith};

pub struct Reference {
    knots: Vec<Vec<f32>>,
    is_linear_function: Vec<bool>,
    rows: Vec<[f32; 4]>,
    first_rows: Vec<u32>,
    dials: Vec<u16>,
    /// Each event's first response, then their total.
    event_starts: Vec<u32>,
    responses: Vec<f32>,
    weights: Vec<f32>,
}

impl Reference {
    pub fn new(monolith: &Monolith) -> Self {
        let (mut rows, mut first_rows, mut dials) = (Vec::new(), Vec::new(), Vec::new());
        let mut event_starts = vec![0];
        for event in 0..monolith.n_events() {
            for (dial, segments) in monolith.responses(event) {
                dials.push(dial.try_into().unwrap());
                first_rows.push(rows.len().try_into().unwrap());
                rows.extend(segments);
                rows.push([f32::NAN; 4]);
            }
            event_starts.push(dials.len() as u32);
        }
        let knots = |dial| {
            monolith
                .knots(dial)
                .iter()
                .map(|&knot| knot as f32)
                .collect()
        };
        let kinds = monolith.dials().iter().map(|dial| dial.interpolation);
        Self {
            knots: (0..monolith.dials().len()).map(knots).collect(),
            is_linear_function: kinds
                .map(|kind| kind == Interpolation::LinearFunc)
                .collect(),
            responses: vec![0.0; dials.len()],
            weights: vec![0.0; monolith.n_events()],
            rows,
            first_rows,
            dials,
            event_starts,
        }
    }

    pub fn weights(&mut self, values: &[f64]) -> &[f32] {
        let steps: Vec<_> = (0..values.len())
            .map(|dial| self.step(dial, values[dial]))
            .collect();
        self.evaluate_natively(&steps);
        for (weight, span) in self.weights.iter_mut().zip(self.event_starts.windows(2)) {
            *weight = self.responses[span[0] as usize..span[1] as usize]
                .iter()
                .product();
        }
        &self.weights
    }

    fn step(&self, dial: usize, value: f64) -> (usize, f32) {
        let (knots, value) = (&self.knots[dial], value as f32);
        if knots.is_empty() || self.is_linear_function[dial] {
            return (0, value);
        }
        let segment = knots.iter().filter(|&&knot| knot <= value).count();
        let segment = segment.clamp(1, knots.len() - 1) - 1;
        (segment, value - knots[segment])
    }

    /// Makes `mul_add` an instruction where it can be, as it is in the original's native build.
    fn evaluate_natively(&mut self, steps: &[(usize, f32)]) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("fma") {
            #[target_feature(enable = "fma")]
            fn with_fma(reference: &mut Reference, steps: &[(usize, f32)]) {
                reference.evaluate(steps);
            }
            // SAFETY: the processor has the feature.
            return unsafe { with_fma(self, steps) };
        }
        self.evaluate(steps);
    }

    #[inline(always)]
    fn evaluate(&mut self, steps: &[(usize, f32)]) {
        let places = self.dials.iter().zip(&self.first_rows);
        for (response, (&dial, &first_row)) in self.responses.iter_mut().zip(places) {
            let (segment, u) = steps[usize::from(dial)];
            let [y, b, c, d] = self.rows[first_row as usize + segment];
            *response = d.mul_add(u, c).mul_add(u, b).mul_add(u, y);
        }
    }
}
