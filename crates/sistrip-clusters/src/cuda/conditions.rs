//! The conditions on a device.

use gpu_core::{Batch, DeviceBuffer, Result, Stream};

use crate::conditions::Tables;
use crate::kernels::{Calibration, Module};

pub(crate) struct DeviceConditions {
    modules: DeviceBuffer<Module>,
    noise: DeviceBuffer<u16>,
    inverse_gain: DeviceBuffer<f32>,
}

impl DeviceConditions {
    pub fn upload(tables: &Tables, stream: &Stream) -> Result<Self> {
        Ok(Self {
            modules: DeviceBuffer::from_slice(&tables.modules, stream)?,
            noise: DeviceBuffer::from_slice(tables.noise(), stream)?,
            inverse_gain: DeviceBuffer::from_slice(&tables.inverse_gain, stream)?,
        })
    }

    pub fn view<'a>(&'a self, batch: &mut Batch<'a>) -> Calibration {
        Calibration {
            modules: batch.input(&self.modules),
            noise: batch.input(&self.noise),
            inverse_gain: batch.input(&self.inverse_gain),
            n_modules: self.modules.len() as u64,
        }
    }
}
