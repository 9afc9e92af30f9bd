//! Noise, gain and bad strips, in the layout that both back ends read.

use std::fmt;
use std::sync::Arc;

use gpu_core::{EsProduct, Stream};
use memmap2::MmapMut;

use crate::cuda::DeviceConditions;
use crate::detector::{APV_STRIPS, CHANNEL_STRIPS, MODULE_STRIPS, thickness};
use crate::error::{Error, Result, check_lengths, check_limit};
use crate::kernels::{BAD_STRIP, Module};

/// Four times the modules of the CMS tracker.
pub(crate) const MAX_MODULES: usize = 65_536;
/// The largest noise, in tenths of an ADC count: nine bits.
pub(crate) const MAX_TENTHS: u16 = 511;
/// Four times the share by which rounding can change the summed variance of a whole module.
pub(crate) const VARIANCE_SLACK: f32 = 2e-4;
/// A vector load that begins at the last strip reads this far past it.
const NOISE_PADDING: usize = 8;
/// Marks a strip that no row has described yet; no real noise word has these bits.
const UNSET: u16 = u16::MAX;

/// Conditions as a table with one row per strip, in any order.
#[derive(Clone, Copy, Debug, Default)]
pub struct StripColumns<'a> {
    /// The module.
    pub det_id: &'a [u32],
    /// The strip. A module lists each of 0 to 511, or of 0 to 767, once.
    pub strip: &'a [u16],
    /// The noise in ADC counts, 0 to 51.1. It is rounded to a tenth, as in CMS's database.
    pub noise: &'a [f32],
    /// The gain: positive, and the same for the 128 strips of an APV.
    pub gain: &'a [f32],
    /// Whether the strip is bad.
    pub bad: &'a [bool],
}

/// The noise, gain and bad strips of a set of modules.
///
/// It is built without a GPU. Clones share the tables, and each device gets one copy of them,
/// however many clusterizers and threads use it.
#[derive(Clone)]
pub struct Conditions(Arc<Shared>);

struct Shared {
    tables: Tables,
    on_device: EsProduct<DeviceConditions>,
}

pub(crate) struct Tables {
    /// By rising id. Modules may share strips: uniform conditions store one module's worth.
    pub modules: Vec<Module>,
    noise: MmapMut,
    /// Per APV: the rounded reciprocal of the gain.
    pub inverse_gain: Vec<f32>,
}

impl Conditions {
    /// Builds conditions from one row per strip.
    ///
    /// # Errors
    /// [`Error::Row`] for a value out of range, a gain that varies inside an APV, or a strip that
    /// is repeated or missing; [`Error::ColumnLength`]; [`Error::TooLarge`] past 65,536 modules.
    pub fn from_strips(columns: StripColumns<'_>) -> Result<Self> {
        let _span = tracing::info_span!("strips.conditions").entered();
        let StripColumns {
            det_id,
            strip,
            noise,
            gain,
            bad,
        } = columns;
        check_lengths(
            det_id.len(),
            &[
                ("strip", strip.len()),
                ("noise", noise.len()),
                ("gain", gain.len()),
                ("bad", bad.len()),
            ],
        )?;
        let modules = lay_out_modules(det_id, strip)?;
        let n_strips = modules.iter().map(|module| module.n_strips as usize).sum();
        let mut words = vec![UNSET; n_strips];
        let mut gains = vec![None; n_strips / APV_STRIPS];

        let mut first_row = 0;
        for run in det_id.chunk_by(|a, b| a == b) {
            let module = &modules[modules.partition_point(|module| module.det_id < run[0])];
            for row in first_row..first_row + run.len() {
                let refuse = |problem: String| Error::Row {
                    row,
                    det_id: module.det_id,
                    problem: format!("strip {} {problem}", strip[row]),
                };
                let out_of_range = |name, value, expected| {
                    refuse(format!("has {name} {value}, but it must be {expected}"))
                };
                let tenths = noise_tenths(noise[row])
                    .ok_or_else(|| out_of_range("noise", noise[row], NOISE_RANGE))?;
                if !is_usable_gain(gain[row]) {
                    return Err(out_of_range("gain", gain[row], GAIN_RANGE));
                }
                let index = module.first_strip as usize + usize::from(strip[row]);
                if words[index] != UNSET {
                    return Err(refuse("is listed twice".into()));
                }
                words[index] = tenths | if bad[row] { BAD_STRIP } else { 0 };
                let apv_gain = *gains[index / APV_STRIPS].get_or_insert(gain[row]);
                if apv_gain != gain[row] {
                    return Err(refuse(format!(
                        "has gain {}, but another strip of its APV has {apv_gain}",
                        gain[row]
                    )));
                }
            }
            first_row += run.len();
        }
        check_complete(&modules, &words, det_id)?;
        let inverse_gain = gains.into_iter().flatten().map(f32::recip).collect();
        Self::from_tables(modules, &words, inverse_gain)
    }

    /// Gives every module in `det_ids` 768 good strips of the same noise (ADC counts) and gain.
    ///
    /// The ids may repeat and come in any order, so an event's or a cabling's column will do.
    ///
    /// # Errors
    /// [`Error::Setting`] for a value out of range; [`Error::TooLarge`] past 65,536 modules.
    pub fn uniform(det_ids: &[u32], noise: f32, gain: f32) -> Result<Self> {
        let refuse = |name, value: f32, expected| Error::Setting {
            name,
            value: value.to_string(),
            expected,
        };
        let tenths = noise_tenths(noise).ok_or_else(|| refuse("noise", noise, NOISE_RANGE))?;
        if !is_usable_gain(gain) {
            return Err(refuse("gain", gain, GAIN_RANGE));
        }
        Self::from_tables(
            distinct_modules(det_ids, MODULE_STRIPS)?,
            &[tenths; MODULE_STRIPS],
            vec![gain.recip(); MODULE_STRIPS / APV_STRIPS],
        )
    }

    /// The number of modules.
    pub fn n_modules(&self) -> usize {
        self.tables().modules.len()
    }

    pub(crate) fn from_tables(
        mut modules: Vec<Module>,
        words: &[u16],
        inverse_gain: Vec<f32>,
    ) -> Result<Self> {
        for module in &mut modules {
            let words = &words[module.first_strip as usize..][..module.n_strips as usize];
            // As signed numbers, the words of bad strips are negative.
            let tenths = words
                .iter()
                .map(|word| word.cast_signed())
                .fold(0, i16::max);
            module.most_variance = (f32::from(tenths) * 0.1).powi(2) * (1.0 + VARIANCE_SLACK);
        }
        let mut noise = MmapMut::map_anon(size_of::<u16>() * (words.len() + NOISE_PADDING))?;
        // An event reads a little from every page. A system without huge ones is only slower.
        #[cfg(target_os = "linux")]
        let _ = noise.advise(memmap2::Advice::HugePage);
        noise[..size_of_val(words)].copy_from_slice(bytemuck::cast_slice(words));
        Ok(Self(Arc::new(Shared {
            tables: Tables {
                modules,
                noise,
                inverse_gain,
            },
            on_device: EsProduct::new(),
        })))
    }

    pub(crate) fn tables(&self) -> &Tables {
        &self.0.tables
    }

    /// The copy on the stream's device, uploaded by whoever asks first.
    pub(crate) fn on_device(&self, stream: &Stream) -> Result<&DeviceConditions> {
        Ok(self.0.on_device.get(stream, |stream| {
            DeviceConditions::upload(self.tables(), stream)
        })?)
    }
}

impl fmt::Debug for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conditions")
            .field("n_modules", &self.n_modules())
            .finish_non_exhaustive()
    }
}

impl Module {
    /// [`Conditions::from_tables`] completes it.
    pub(crate) fn new(det_id: u32, first_strip: u32, n_strips: u32) -> Self {
        Self {
            det_id,
            first_strip,
            n_strips,
            inverse_thickness: thickness(det_id).recip(),
            most_variance: 0.0,
        }
    }
}

impl Tables {
    /// Per strip: the noise in tenths of an ADC count, plus [`BAD_STRIP`].
    #[inline(always)]
    pub fn noise(&self) -> &[u16] {
        bytemuck::cast_slice(&self.noise)
    }

    pub fn module_index(&self, det_id: u32) -> Option<usize> {
        self.modules
            .binary_search_by_key(&det_id, |module| module.det_id)
            .ok()
    }
}

const NOISE_RANGE: &str = "from 0 to 51.1 ADC counts";
const GAIN_RANGE: &str = "finite and positive";

fn noise_tenths(noise: f32) -> Option<u16> {
    (0.0..=51.1)
        .contains(&noise)
        .then(|| (f64::from(noise) * 10.0 + 0.5) as u16)
}

/// Subnormal gains are refused with zero: their reciprocal can be infinite.
fn is_usable_gain(gain: f32) -> bool {
    gain.is_normal() && gain > 0.0
}

/// One module of `n_strips` for each distinct id, by rising id, all beginning at strip 0.
fn distinct_modules(det_ids: &[u32], n_strips: usize) -> Result<Vec<Module>> {
    let mut ids: Vec<u32> = det_ids.chunk_by(|a, b| a == b).map(|run| run[0]).collect();
    ids.sort_unstable();
    ids.dedup();
    check_limit("modules", ids.len(), MAX_MODULES)?;
    let module = |det_id| Module::new(det_id, 0, n_strips as u32);
    Ok(ids.into_iter().map(module).collect())
}

/// Sizes each module by its highest strip, and places the modules end to end.
fn lay_out_modules(det_id: &[u32], strip: &[u16]) -> Result<Vec<Module>> {
    let mut modules = distinct_modules(det_id, 2 * CHANNEL_STRIPS)?;
    let mut current = 0;
    for (row, (&det_id, &strip)) in det_id.iter().zip(strip).enumerate() {
        if usize::from(strip) >= MODULE_STRIPS {
            let problem = format!("strip {strip} is outside 0 to 767");
            return Err(Error::Row {
                row,
                det_id,
                problem,
            });
        }
        if usize::from(strip) >= 2 * CHANNEL_STRIPS {
            if modules[current].det_id != det_id {
                current = modules.partition_point(|module| module.det_id < det_id);
            }
            modules[current].n_strips = MODULE_STRIPS as u32;
        }
    }
    let mut n_strips = 0;
    for module in &mut modules {
        module.first_strip = n_strips;
        n_strips += module.n_strips;
    }
    Ok(modules)
}

/// A strip without a row is refused: any default for it would change clusters unnoticed.
fn check_complete(modules: &[Module], words: &[u16], det_ids: &[u32]) -> Result<()> {
    let Some(index) = words.iter().position(|&word| word == UNSET) else {
        return Ok(());
    };
    let Module {
        det_id,
        first_strip,
        n_strips,
        ..
    } = modules[modules.partition_point(|module| module.first_strip as usize <= index) - 1];
    Err(Error::Row {
        row: det_ids.iter().take_while(|&&id| id != det_id).count(),
        det_id,
        problem: format!(
            "strip {} is missing: the conditions must list all {n_strips} strips of the module",
            index - first_strip as usize
        ),
    })
}
