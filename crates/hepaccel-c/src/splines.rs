//! The spline monolith, driven as MaCh3 drives its own.

use std::ffi::c_char;
use std::io::BufReader;

use gpu_core::Backend;
use spline_monolith::{FlatArrays, Monolith, Reweighter, Settings, format};

use crate::arguments::{self, array, backend, text};
use crate::columns::{Column, Inputs};
use crate::status::{Result, Status, free, given, guard, invalid, make};

/// A monolith on its device, with room for its weights.
pub struct Splines {
    engine: Reweighter,
    n_dials: usize,
    n_weights: usize,
}

impl Splines {
    fn new(monolith: &Monolith, settings: Settings, backend: Backend) -> Result<Self> {
        let n_dials = monolith.dials().len();
        Ok(Self {
            n_dials,
            n_weights: monolith.n_events() * if settings.per_dial { n_dials } else { 1 },
            engine: Reweighter::new(monolith, settings, backend)?,
        })
    }
}

/// Packs and uploads MaCh3's flat arrays, which go by their names there.
///
/// In: `coeff_x` F32, `coeff_many` F32, `nKnots_arr` U32, `paramNo_arr` I16 and `nParamPerEvent` U32.
/// For linear responses, also `coeff_TF1_many` F32, `paramNo_TF1_arr` I16 and `nParamPerEvent_tf1` U32.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_splines_new(
    n_dials: usize,
    arrays: *const Column,
    n_arrays: usize,
    settings: *const c_char,
    device: *const c_char,
    splines: Option<&mut *mut Splines>,
) -> Status {
    make(splines, || {
        // SAFETY: the header's rules.
        let (inputs, settings, backend) = unsafe {
            (
                Inputs::new(arrays, n_arrays)?,
                arguments::settings(settings)?,
                backend(device)?,
            )
        };
        let mut arrays = FlatArrays::default();
        arrays.n_dials = n_dials;
        arrays.knots = inputs.required("coeff_x")?;
        arrays.cubic_coefficients = inputs.required("coeff_many")?;
        arrays.cubic_first_rows = inputs.required("nKnots_arr")?;
        arrays.cubic_dials = inputs.required("paramNo_arr")?;
        arrays.cubic_spans = inputs.required("nParamPerEvent")?;
        arrays.linear_coefficients = inputs.optional("coeff_TF1_many")?.unwrap_or_default();
        arrays.linear_dials = inputs.optional("paramNo_TF1_arr")?.unwrap_or_default();
        arrays.linear_spans = inputs.optional("nParamPerEvent_tf1")?.unwrap_or_default();
        inputs.finish()?;
        Splines::new(&Monolith::from_flat(arrays)?, settings, backend)
    })
}

/// Loads a file that `hepaccel splines pack` wrote.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_splines_open(
    path: *const c_char,
    settings: *const c_char,
    device: *const c_char,
    splines: Option<&mut *mut Splines>,
) -> Status {
    make(splines, || {
        // SAFETY: the header's rules.
        let (path, settings, backend) = unsafe {
            (
                given(text(path, "path")?, "path")?,
                arguments::settings(settings)?,
                backend(device)?,
            )
        };
        let monolith =
            format::read_packed(BufReader::new(hep_tables::open(path).map_err(invalid)?));
        Splines::new(
            &monolith.map_err(|cause| invalid(format!("{path}: {cause}")))?,
            settings,
            backend,
        )
    })
}

/// The number of dials.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_splines_n_dials(splines: Option<&Splines>) -> usize {
    splines.map_or(0, |splines| splines.n_dials)
}

/// The number of weights: one for each event or, with the setting `per_dial`, for each event and dial.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_splines_n_weights(splines: Option<&Splines>) -> usize {
    splines.map_or(0, |splines| splines.n_weights)
}

/// The bytes of GPU memory that it holds; 0 on the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_splines_device_bytes(splines: Option<&Splines>) -> usize {
    splines.map_or(0, |splines| splines.engine.device_bytes())
}

/// Starts a step at a value for each dial, and does not wait for a GPU.
///
/// `segments` has each dial's segment from 0, or is NULL to have them found.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_splines_start(
    splines: Option<&mut Splines>,
    values: *const f32,
    segments: *const i16,
    n_dials: usize,
) -> Status {
    guard(|| {
        // SAFETY: the header's rules.
        let values = unsafe { array(values, n_dials, "values") }?;
        // SAFETY: the same.
        let segments =
            (!segments.is_null()).then(|| unsafe { array(segments, n_dials, "segments") });
        let values: Vec<_> = values.iter().copied().map(f64::from).collect();
        // A negative segment becomes one that no dial has.
        let widen = |segments: &[i16]| {
            segments
                .iter()
                .map(|&at| usize::from(at.cast_unsigned()))
                .collect::<Vec<_>>()
        };
        let segments = segments.transpose()?.map(widen);
        Ok(given(splines, "splines")?
            .engine
            .start(&values, segments.as_deref())?)
    })
}

/// Waits for the latest step, and points `weights` at its weights, in pinned memory if on a GPU.
/// They are valid until the next call that changes the handle.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_splines_weights(
    splines: Option<&mut Splines>,
    weights: Option<&mut *const f32>,
) -> Status {
    guard(|| {
        *given(weights, "weights")? = given(splines, "splines")?
            .engine
            .download()?
            .values
            .as_ptr();
        Ok(())
    })
}

/// Frees it.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_splines_free(splines: Option<Box<Splines>>) {
    free(splines);
}
