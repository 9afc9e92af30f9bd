//! Strip-tracker clusters.

use std::ffi::c_char;

use sistrip_clusters::{
    Cabling, CablingColumns, Clustered, Clusterizer, Conditions, Digis, EventId, RawEvent,
    StripColumns,
};

use crate::arguments::{self, array, backend};
use crate::columns::{Column, Inputs};
use crate::results::Results;
use crate::status::{Result, Status, free, given, make};

/// The strip tracker's conditions and cabling. Clusterizers on any threads share them.
pub struct Tracker {
    conditions: Conditions,
    cabling: Option<Cabling>,
}

/// A strip clusterizer.
pub struct Strips(Clusterizer);

/// One FED's raw data.
#[repr(C)]
pub struct Fragment {
    /// The FED.
    pub fed_id: u16,
    /// From its DAQ header to its trailer.
    pub bytes: *const u8,
    /// The number of bytes.
    pub len: usize,
}

/// Describes the tracker. Only raw data needs the cabling, which may have no columns.
///
/// Conditions, for each strip: `det_id` U32, `strip` U16, `noise` F32 in ADC counts, `gain` F32, `bad` U8.
/// Cabling, for each APV pair: `det_id` U32, `apv_pair` U8, `fed_id` U16, `fed_ch` U8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_tracker_new(
    conditions: *const Column,
    n_conditions_columns: usize,
    cabling: *const Column,
    n_cabling_columns: usize,
    tracker: Option<&mut *mut Tracker>,
) -> Status {
    make(tracker, || {
        // SAFETY: the header's rules.
        let (strips, pairs) = unsafe {
            (
                Inputs::new(conditions, n_conditions_columns)?,
                Inputs::new(cabling, n_cabling_columns)?,
            )
        };
        let bad: Vec<_> = strips
            .required::<u8>("bad")?
            .iter()
            .map(|&flag| flag != 0)
            .collect();
        let conditions = Conditions::from_strips(StripColumns {
            det_id: strips.required("det_id")?,
            strip: strips.required("strip")?,
            noise: strips.required("noise")?,
            gain: strips.required("gain")?,
            bad: &bad,
        })?;
        let cabling = (n_cabling_columns > 0)
            .then(|| cabling_of(&pairs))
            .transpose()?;
        strips.finish().and(pairs.finish())?;
        Ok(Tracker {
            conditions,
            cabling,
        })
    })
}

fn cabling_of(pairs: &Inputs) -> Result<Cabling> {
    Ok(Cabling::new(CablingColumns {
        det_id: pairs.required("det_id")?,
        apv_pair: pairs.required("apv_pair")?,
        fed_id: pairs.required("fed_id")?,
        fed_ch: pairs.required("fed_ch")?,
    })?)
}

/// Frees it. Its clusterizers keep what they need.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_tracker_free(tracker: Option<Box<Tracker>>) {
    free(tracker);
}

/// Makes a clusterizer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_strips_new(
    tracker: Option<&Tracker>,
    settings: *const c_char,
    device: *const c_char,
    strips: Option<&mut *mut Strips>,
) -> Status {
    make(strips, || {
        // SAFETY: the header's rules.
        let (settings, backend) = unsafe { (arguments::settings(settings)?, backend(device)?) };
        let Tracker {
            conditions,
            cabling,
        } = given(tracker, "tracker")?;
        Ok(Strips(Clusterizer::new(
            conditions,
            cabling.as_ref(),
            settings,
            backend,
        )?))
    })
}

/// Clusters an event's digis.
///
/// In: `det_id` U32, `strip` U16, `adc` U16.
/// Out, for each cluster: `det_id` U32, `first_strip` U16, `size` U16, `charge` F32, `barycenter` F32,
/// and `adc_offset` U32, where its amplitudes begin in `adcs` U8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_strips_run_digis(
    strips: Option<&mut Strips>,
    digis: *const Column,
    n_columns: usize,
    results: Option<&mut *mut Results>,
) -> Status {
    make(results, || {
        // SAFETY: the header's rules.
        let inputs = unsafe { Inputs::new(digis, n_columns) }?;
        let digis = Digis {
            det_id: inputs.required("det_id")?,
            strip: inputs.required("strip")?,
            adc: inputs.required("adc")?,
        };
        inputs.finish()?;
        Ok(results_of(given(strips, "strips")?.0.run_digis(digis)?))
    })
}

/// Clusters an event's raw data. Each damaged fragment or channel is left out, with a warning.
///
/// Out: as for digis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_strips_run_raw(
    strips: Option<&mut Strips>,
    fragments: *const Fragment,
    n_fragments: usize,
    results: Option<&mut *mut Results>,
) -> Status {
    make(results, || {
        let mut given_bytes = Vec::new();
        // SAFETY: the header's rules.
        for fragment in unsafe { array(fragments, n_fragments, "fragments") }? {
            // SAFETY: the same.
            given_bytes.push((fragment.fed_id, unsafe {
                array(fragment.bytes, fragment.len, "a fragment")
            }?));
        }
        let event = RawEvent::from_fragments(EventId::default(), given_bytes)?;
        Ok(results_of(given(strips, "strips")?.0.run_raw(&event)?))
    })
}

fn results_of(found: Clustered) -> Results {
    let (mut results, clusters) = (Results::default(), found.clusters);
    results.warn(found.dropped);
    results.warn_of(
        found.n_digis_without_conditions as u64,
        "digis were left out: the conditions lack their modules",
    );
    results
        .add(c"det_id", clusters.det_id)
        .add(c"first_strip", clusters.first_strip)
        .add(c"size", clusters.size)
        .add(c"charge", clusters.charge)
        .add(c"barycenter", clusters.barycenter)
        .add(c"adc_offset", clusters.adc_offset)
        .add(c"adcs", clusters.adcs);
    results
}

/// Frees it.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_strips_free(strips: Option<Box<Strips>>) {
    free(strips);
}
