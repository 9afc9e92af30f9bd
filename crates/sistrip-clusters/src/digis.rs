//! Digis as callers give them, and ordered by module as the CPU reads them.

use crate::conditions::Tables;
use crate::detector::MODULE_STRIPS;
use crate::error::{Error, Result, check_lengths, check_limit};
use crate::kernels::DIGI_STRIP_SHIFT;

/// More than the 50 million strips of the largest conditions, and small enough for 32-bit offsets.
const MAX_DIGIS: usize = 1 << 26;

/// The digis of one event, in any order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Digis<'a> {
    /// The module.
    pub det_id: &'a [u32],
    /// The strip in the module, 0 to 511 or 767. A strip has at most one digi.
    pub strip: &'a [u16],
    /// The amplitude in ADC counts, 0 to 255; 254 and 255 stand for saturation.
    pub adc: &'a [u16],
}

/// The number of digis in columns of these lengths, if they agree and it is within the limit.
pub(crate) fn check_shape(det_id: usize, strip: usize, adc: usize) -> Result<usize> {
    check_lengths(det_id, &[("strip", strip), ("adc", adc)])?;
    check_limit("digis in one event", det_id, MAX_DIGIS).map(|()| det_id)
}

impl Digis<'_> {
    /// Checks what can be checked of each row alone.
    pub(crate) fn check(&self) -> Result<()> {
        check_shape(self.det_id.len(), self.strip.len(), self.adc.len())?;
        for (row, (&strip, &adc)) in self.strip.iter().zip(self.adc).enumerate() {
            if usize::from(strip) >= MODULE_STRIPS {
                return Err(self.refuse(row, "is outside 0 to 767"));
            }
            if adc > 255 {
                return Err(self.refuse(row, &format!("has adc {adc}, which is outside 0 to 255")));
            }
        }
        Ok(())
    }

    pub(crate) fn refuse(&self, row: usize, problem: &str) -> Error {
        let problem = format!("strip {} {problem}", self.strip[row]);
        Error::Row {
            row,
            det_id: self.det_id[row],
            problem,
        }
    }

    /// The error for the second row that has this module and strip.
    pub(crate) fn refuse_repeat(&self, det_id: u32, strip: u16) -> Error {
        let mut rows = (0..self.det_id.len())
            .filter(|&row| self.det_id[row] == det_id && self.strip[row] == strip);
        self.refuse(
            rows.nth(1).unwrap_or_default(),
            "has two digis in one event",
        )
    }
}

/// Checked digis by module and strip. The vectors are reused from event to event.
#[derive(Debug, Default)]
pub(crate) struct SortedDigis {
    /// Where the digis of each module of the conditions begin, and where the last end.
    pub module_start: Vec<u32>,
    /// The strip from bit [`DIGI_STRIP_SHIFT`] up, and the ADC below.
    pub packed: Vec<u32>,
    pub n_without_conditions: usize,
    /// Per run of rows with one id: its module.
    run_modules: Vec<Option<u32>>,
}

pub(crate) fn strip_of(packed: u32) -> u32 {
    packed >> DIGI_STRIP_SHIFT
}

impl SortedDigis {
    /// A counting sort over runs of equal ids, so ordered input costs one search per module.
    pub fn fill(&mut self, digis: Digis<'_>, tables: &Tables) -> Result<()> {
        let _span = tracing::info_span!("strips.sort_digis").entered();
        digis.check()?;
        let runs = || digis.det_id.chunk_by(|a, b| a == b);
        self.run_modules.clear();
        self.run_modules
            .extend(runs().map(|run| tables.module_index(run[0]).map(|m| m as u32)));

        // Entry `m + 1` is module m's count, then its write position, and at last its end.
        self.module_start.clear();
        self.module_start.resize(tables.modules.len() + 1, 0);
        for (run, module) in runs().zip(&self.run_modules) {
            if let Some(module) = module {
                self.module_start[*module as usize + 1] += run.len() as u32;
            }
        }
        let mut n_known = 0;
        for entry in &mut self.module_start[1..] {
            n_known += std::mem::replace(entry, n_known);
        }
        self.n_without_conditions = digis.det_id.len() - n_known as usize;
        self.packed.resize(n_known as usize, 0);

        let mut first_row = 0;
        for (run, module) in runs().zip(&self.run_modules) {
            let rows = first_row..first_row + run.len();
            first_row = rows.end;
            let Some(module) = module.map(|module| module as usize) else {
                continue;
            };
            let n_strips = tables.modules[module].n_strips;
            let next = &mut self.module_start[module + 1];
            for (row, packed) in rows.zip(&mut self.packed[*next as usize..]) {
                let strip = u32::from(digis.strip[row]);
                if strip >= n_strips {
                    return Err(
                        digis.refuse(row, &format!("is outside the module's {n_strips} strips"))
                    );
                }
                *packed = strip << DIGI_STRIP_SHIFT | u32::from(digis.adc[row]);
            }
            *next += run.len() as u32;
        }

        for (module, ends) in tables.modules.iter().zip(self.module_start.windows(2)) {
            let packed = &mut self.packed[ends[0] as usize..ends[1] as usize];
            packed.sort_unstable();
            if let Some(twins) = packed.windows(2).find(|w| strip_of(w[0]) == strip_of(w[1])) {
                return Err(digis.refuse_repeat(module.det_id, strip_of(twins[0]) as u16));
            }
        }
        Ok(())
    }
}
