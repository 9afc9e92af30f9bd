use gpu_core::{Backend, Device, DeviceBuffer};

use crate::error::{Result, check_length, check_limit};
use crate::kernels::Step;
use crate::limits::MAX_TABLE_WEIGHTS;
use crate::monolith::Monolith;
use crate::settings::Settings;
use crate::step::step;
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
        let engine = match backend.device()? {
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
        self.start(dial_values, None)?;
        self.download()
    }

    /// Computes the weights at one value for each dial, rounded to f32, and waits for them. On a
    /// GPU they stay in its memory.
    ///
    /// # Errors
    /// The wrong number of values, a value that is not finite as an f32, or a failure of the GPU.
    pub fn run_resident(&mut self, dial_values: &[f64]) -> Result<()> {
        self.start(dial_values, None)?;
        Ok(self.on_gpu().map_or(Ok(()), cuda::Engine::wait)?)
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

    /// The weights in the GPU's memory, which the next run overwrites; `None` on the CPU.
    pub fn device_weights(&self) -> Option<&DeviceBuffer<f32>> {
        self.on_gpu().map(|engine| &engine.weights)
    }

    /// A copy of the latest run's weights that stays on the GPU; `None` on the CPU.
    ///
    /// # Errors
    /// The GPU failed or has too little memory.
    pub fn copy_weights(&self) -> Result<Option<DeviceBuffer<f32>>> {
        Ok(self.on_gpu().map(cuda::Engine::copy_weights).transpose()?)
    }

    /// The GPU that it runs on, if any.
    pub fn device(&self) -> Option<Device> {
        self.on_gpu().map(cuda::Engine::device)
    }

    /// The bytes of GPU memory that hold its weights and the monolith, which others may share.
    pub fn device_bytes(&self) -> usize {
        self.on_gpu().map_or(0, cuda::Engine::bytes)
    }

    fn on_gpu(&self) -> Option<&cuda::Engine> {
        match &self.engine {
            Engine::Cpu { .. } => None,
            Engine::Cuda(engine) => Some(engine),
        }
    }

    /// Starts a run without waiting for a GPU; [`download`](Self::download) then does.
    ///
    /// `segments` gives each dial's segment, from 0, for a caller that finds them itself as MaCh3
    /// does. Those of dials without cubic responses are ignored.
    ///
    /// # Errors
    /// As for [`run_resident`](Self::run_resident); or a segment that its dial does not have.
    pub fn start(&mut self, dial_values: &[f64], segments: Option<&[usize]>) -> Result<()> {
        let _span = tracing::debug_span!("splines.evaluate").entered();
        let Self {
            monolith,
            settings,
            steps,
            engine,
        } = self;
        check_length("dial values", monolith.dials().len(), dial_values.len())?;
        if let Some(segments) = segments {
            check_length("segments", dial_values.len(), segments.len())?;
        }
        steps.clear();
        for (dial, &value) in dial_values.iter().enumerate() {
            let segment = segments.map(|segments| segments[dial]);
            steps.push(step(monolith, dial, value, segment)?);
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
