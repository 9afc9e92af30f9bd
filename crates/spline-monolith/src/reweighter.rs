use gpu_core::Backend;

use crate::error::{Error, Result, check_length, check_limit};
use crate::interpolation::Interpolation;
use crate::kernels::Step;
use crate::limits::MAX_TABLE_WEIGHTS;
use crate::monolith::Monolith;
use crate::settings::Settings;
use crate::{cpu, cuda};

/// Evaluates a [`Monolith`] at one set of dial values after another, reusing its buffers.
///
/// Any number can exist at once, on any threads. Those of one monolith share its device memory.
pub struct Reweighter {
    monolith: Monolith,
    settings: Settings,
    steps: Vec<Step>,
    engine: Engine,
}

enum Engine {
    Cpu { weights: Vec<f32> },
    Cuda(Box<cuda::Engine>),
}

/// The weights at one set of dial values, borrowed from their [`Reweighter`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Weights<'a> {
    /// One for each event or, in per-dial mode, a row for each event with one for each dial.
    /// Negative and non-finite weights are kept as they are.
    pub values: &'a [f32],
}

impl Weights<'_> {
    /// How many of the values are finite and below 0.
    pub fn count_negative(&self) -> usize {
        self.values
            .iter()
            .filter(|value| value.is_finite() && **value < 0.0)
            .count()
    }

    /// How many of the values are infinite or NaN.
    pub fn count_non_finite(&self) -> usize {
        self.values
            .iter()
            .filter(|value| !value.is_finite())
            .count()
    }
}

impl Reweighter {
    /// Prepares to evaluate `monolith`, and uploads it unless the device already has it.
    ///
    /// # Errors
    /// The GPU is missing or has too little memory, or a per-dial table would pass 2³³ weights.
    pub fn new(monolith: &Monolith, settings: Settings, backend: Backend) -> Result<Self> {
        let n_dials = monolith.dials().len();
        let n_weights = monolith.n_events() * if settings.per_dial { n_dials } else { 1 };
        check_limit("weights (events times dials)", MAX_TABLE_WEIGHTS, n_weights)?;
        // Without weights or dials there is nothing for a kernel to do.
        let engine = match backend.device()?.filter(|_| n_weights > 0 && n_dials > 0) {
            Some(device) => Engine::Cuda(Box::new(cuda::Engine::new(monolith, n_weights, device)?)),
            None => Engine::Cpu {
                weights: vec![1.0; n_weights],
            },
        };
        Ok(Self {
            monolith: monolith.clone(),
            settings,
            steps: Vec::new(),
            engine,
        })
    }

    /// The weights at these dial values: [`run_resident`](Self::run_resident), then
    /// [`download`](Self::download).
    ///
    /// # Errors
    /// Those of the two.
    pub fn run(&mut self, dial_values: &[f64]) -> Result<Weights<'_>> {
        self.start(dial_values)?;
        self.download()
    }

    /// Computes the weights at one value for each dial, rounded to f32, and waits for them. On a
    /// GPU they stay in its memory.
    ///
    /// # Errors
    /// The wrong number of values, a value that is not finite as an f32, or a failure of the GPU.
    pub fn run_resident(&mut self, dial_values: &[f64]) -> Result<()> {
        self.start(dial_values)?;
        match &self.engine {
            Engine::Cpu { .. } => Ok(()),
            Engine::Cuda(engine) => Ok(engine.wait()?),
        }
    }

    /// The weights of the latest run, on the host. Before the first run they are all 1.
    ///
    /// # Errors
    /// A failure of the GPU.
    pub fn download(&mut self) -> Result<Weights<'_>> {
        let _span = tracing::debug_span!("splines.download").entered();
        let values = match &mut self.engine {
            Engine::Cpu { weights } => weights,
            Engine::Cuda(engine) => engine.download()?,
        };
        Ok(Weights { values })
    }

    fn start(&mut self, dial_values: &[f64]) -> Result<()> {
        let _span = tracing::debug_span!("splines.evaluate").entered();
        let Self {
            monolith,
            settings,
            steps,
            engine,
        } = self;
        check_length("dial values", monolith.dials().len(), dial_values.len())?;
        steps.clear();
        for (dial, &value) in dial_values.iter().enumerate() {
            steps.push(step(monolith, dial, value)?);
        }
        match engine {
            Engine::Cuda(engine) => engine.launch(monolith, steps, settings)?,
            Engine::Cpu { .. } if steps.is_empty() => {}
            Engine::Cpu { weights } if settings.per_dial => {
                cpu::dial_weights(monolith, steps, weights);
            }
            Engine::Cpu { weights } => cpu::total_weights(monolith, steps, weights),
        }
        Ok(())
    }
}

/// A value on a knot belongs to the segment that starts there; the end segments go on for ever.
fn step(monolith: &Monolith, dial: usize, value: f64) -> Result<Step> {
    let (knots, dial) = (monolith.knots(dial), &monolith.dials()[dial]);
    let rounded = value as f32;
    let (segment, origin) = match knots {
        [_, inner @ .., _] if dial.interpolation != Interpolation::LinearFunc => {
            let segment = inner.partition_point(|&knot| knot as f32 <= rounded);
            (segment, knots[segment] as f32)
        }
        _ => (0, 0.0),
    };
    let offset = rounded - origin;
    if !offset.is_finite() {
        let cause = format!("its value must be finite in single precision, not {value:e}");
        return Err(Error::dial(&dial.name, cause));
    }
    Ok(Step {
        segment: segment as u32,
        offset,
    })
}
