use std::fmt;
use std::sync::Arc;

use gpu_core::{Backend, Device, DeviceBuffer};

use crate::cuda::Gpu;
use crate::kernels::Windows;
use crate::{Conditions, DeviceDigis, DeviceHits, Digis, Error, Hits, Kind, Result, Settings, cpu};

/// Method-0 reconstruction: an energy, a time and a status for each digi.
///
/// It owns one stream and its workspace. For several calls in flight, give each thread its own
/// reconstructor, and share the [`Conditions`].
pub struct Reconstructor {
    conditions: Arc<Conditions>,
    windows: Windows,
    gpu: Option<Gpu>,
}

impl Reconstructor {
    /// The kinds of conditions that hits depend on.
    pub const KINDS: &[Kind] = &[
        Kind::RespCorrs,
        Kind::Gains,
        Kind::Pedestals,
        Kind::EffectivePedestals,
        Kind::QieData,
        Kind::QieTypes,
        Kind::SipmParameters,
        Kind::SipmCharacteristics,
        Kind::RecoParams,
        Kind::ChannelQuality,
    ];

    /// Checks the settings and opens the back end. A GPU gets the conditions at the first run.
    ///
    /// # Errors
    /// A setting is out of range, or the GPU asked for is not usable.
    pub fn new(conditions: Arc<Conditions>, settings: Settings, backend: Backend) -> Result<Self> {
        settings.check()?;
        let gpu = backend.device()?.map(Gpu::new).transpose()?;
        Ok(Self {
            conditions,
            windows: Windows::from(&settings),
            gpu,
        })
    }

    /// The GPU in use; `None` for the CPU.
    pub fn device(&self) -> Option<Device> {
        self.gpu.as_ref().map(Gpu::device)
    }

    /// Uses other conditions from the next call on, as at a run boundary.
    pub fn set_conditions(&mut self, conditions: Arc<Conditions>) {
        self.conditions = conditions;
    }

    /// Reconstructs digis of any number of events.
    ///
    /// # Errors
    /// The GPU failed or is short of memory.
    pub fn run(&mut self, digis: Digis<'_>) -> Result<Hits> {
        let _span = tracing::info_span!("hcal.method0", digis = digis.len()).entered();
        let Some(gpu) = &mut self.gpu else {
            return Ok(cpu::method0(digis, &self.conditions, &self.windows));
        };
        let on_device = gpu.upload(digis)?;
        gpu.launch_method0(&on_device, &self.conditions, self.windows)?;
        gpu.download()
    }

    /// The charge in fC of every sample, before pedestal subtraction and saturation correction,
    /// laid out as the ADC codes are. It is NaN if the sample's code or capacitor is out of range,
    /// or if the channel's hits would have a status from `UnknownChannel` to `MissingSipmType`,
    /// `Masked` aside.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn charges(&mut self, digis: Digis<'_>) -> Result<Vec<f32>> {
        let _span = tracing::info_span!("hcal.charges", digis = digis.len()).entered();
        match &mut self.gpu {
            Some(gpu) => gpu.charges(digis, &self.conditions),
            None => Ok(cpu::charges(digis, &self.conditions)),
        }
    }

    /// Reconstructs digis that are already on the GPU, laid out as for [`Digis::new`], and leaves the
    /// hits there. It does not wait: whatever reads the hits is ordered after it.
    ///
    /// # Errors
    /// Those of [`Digis::new`] and of [`upload`](Self::upload), or the digis are on another GPU.
    pub fn run_on_device(
        &mut self,
        samples: usize,
        raw_id: &DeviceBuffer<u32>,
        soi: &DeviceBuffer<u8>,
        adc: &DeviceBuffer<u8>,
        capid: &DeviceBuffer<u8>,
    ) -> Result<DeviceHits> {
        let gpu = self.gpu.as_ref().ok_or(Error::NeedsGpu)?;
        gpu.run_on_device(
            samples,
            raw_id,
            [soi, adc, capid],
            &self.conditions,
            self.windows,
        )
    }

    /// The first stage of [`run`](Self::run) on a GPU: copies digis to it.
    ///
    /// # Errors
    /// The back end is the CPU, or as for `run`.
    pub fn upload(&mut self, digis: Digis<'_>) -> Result<DeviceDigis> {
        self.gpu.as_mut().ok_or(Error::NeedsGpu)?.upload(digis)
    }

    /// The second stage: reconstructs, and waits. The hits stay on the GPU until the next run.
    ///
    /// # Errors
    /// As for [`upload`](Self::upload), or the digis are on another GPU.
    pub fn run_resident(&mut self, digis: &DeviceDigis) -> Result<()> {
        let gpu = self.gpu.as_mut().ok_or(Error::NeedsGpu)?;
        gpu.launch_method0(digis, &self.conditions, self.windows)?;
        gpu.synchronize()
    }

    /// The last stage: the hits of the latest run, none before the first.
    ///
    /// # Errors
    /// As for [`upload`](Self::upload).
    pub fn download(&mut self) -> Result<Hits> {
        self.gpu.as_mut().ok_or(Error::NeedsGpu)?.download()
    }
}

impl fmt::Debug for Reconstructor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reconstructor")
            .field("device", &self.device())
            .field("conditions", &self.conditions)
            .finish_non_exhaustive()
    }
}
