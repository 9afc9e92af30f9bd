//! Evaluation on a GPU.

mod steps;
mod upload;

use gpu_core::{Device, DeviceBuffer, Launch, PinnedBuffer, Result, Stream};

use crate::kernels::{BLOCK, SplinesDialWeights, SplinesTotalWeights, Step};
use crate::monolith::Monolith;
use crate::settings::Settings;
pub use steps::StepCarrier;
pub use upload::DeviceMonolith;

const FILL_CHUNK: usize = 1 << 20;

/// The stream and buffers of one reweighter.
pub(crate) struct Engine {
    stream: Stream,
    monolith_bytes: usize,
    steps: StepCarrier,
    pub weights: DeviceBuffer<f32>,
    /// Empty until the first download.
    host_weights: PinnedBuffer<f32>,
}

impl Engine {
    pub fn new(monolith: &Monolith, n_weights: usize, device: Device) -> Result<Self> {
        let stream = Stream::new(device)?;
        let monolith_bytes = DeviceMonolith::of(monolith, &stream)?.bytes();
        let weights = DeviceBuffer::new(n_weights, &stream)?;
        let ones = vec![1.0; n_weights.min(FILL_CHUNK)];
        for start in (0..n_weights).step_by(FILL_CHUNK) {
            weights.write(start, &ones[..FILL_CHUNK.min(n_weights - start)], &stream)?;
        }
        Ok(Self {
            monolith_bytes,
            steps: StepCarrier::new(&stream)?,
            weights,
            host_weights: PinnedBuffer::new(0, &stream)?,
            stream,
        })
    }

    /// Queues one evaluation of the monolith and settings that the engine was made for.
    pub fn launch(
        &mut self,
        monolith: &Monolith,
        steps: &[Step],
        settings: &Settings,
    ) -> Result<()> {
        let shape = Launch::covering(monolith.n_events(), BLOCK);
        let mut batch = self.stream.batch();
        let steps = self.steps.send(steps, &mut batch)?;
        let monolith = DeviceMonolith::of(monolith, &self.stream)?.view(&mut batch);
        let weights = batch.output(&self.weights);
        // SAFETY: the monolith was checked when it was built or read, there is a step for each dial
        // with one of its segments, and `weights` has the size of this mode and started as ones.
        unsafe {
            if settings.per_dial {
                batch.launch(
                    shape,
                    SplinesDialWeights {
                        monolith,
                        steps,
                        table: weights,
                    },
                )?;
            } else {
                batch.launch(
                    shape,
                    SplinesTotalWeights {
                        monolith,
                        steps,
                        weights,
                    },
                )?;
            }
        }
        batch.submit()
    }

    pub fn device(&self) -> Device {
        self.stream.device()
    }

    pub fn bytes(&self) -> usize {
        self.monolith_bytes + self.weights.len() * size_of::<f32>()
    }

    pub fn copy_weights(&self) -> Result<DeviceBuffer<f32>> {
        let copy = DeviceBuffer::new(self.weights.len(), &self.stream)?;
        let mut batch = self.stream.batch();
        batch.copy_range(&self.weights, 0..copy.len(), &copy, 0)?;
        batch.submit()?;
        Ok(copy)
    }

    pub fn wait(&self) -> Result<()> {
        self.stream.synchronize()
    }

    pub fn download(&mut self) -> Result<&[f32]> {
        if self.host_weights.is_empty() {
            self.host_weights = PinnedBuffer::new(self.weights.len(), &self.stream)?;
        }
        let mut batch = self.stream.batch();
        batch.download(&self.weights, &mut self.host_weights)?;
        batch.submit()?;
        self.host_weights.as_slice()
    }
}
