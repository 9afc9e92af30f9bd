//! HGCal layer clusters.

use std::ffi::c_char;

use hgcal_layerclusters::{Clusterer, Clusters, Hits, Labels};

use crate::arguments::{self, backend};
use crate::columns::{Column, Inputs};
use crate::results::Results;
use crate::status::{Status, free, given, make};

/// CLUE, and the measuring of its clusters.
pub struct Hgcal(Clusterer);

/// Makes a clusterer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_hgcal_new(
    settings: *const c_char,
    device: *const c_char,
    hgcal: Option<&mut *mut Hgcal>,
) -> Status {
    make(hgcal, || {
        // SAFETY: the header's rules.
        let (settings, backend) = unsafe { (arguments::settings(settings)?, backend(device)?) };
        Ok(Hgcal(Clusterer::new(settings, backend)?))
    })
}

/// Clusters an event's hits, in cm, GeV and ns.
///
/// In: `x`, `y`, `energy` F32 and `layer` I32. Optionally `detid` U32; `z`, `sigma_noise`, `cut_noise`,
/// `time`, `time_error` F32; for scintillator `eta`, `phi` F32 and `ieta`, `iphi` I32.
/// With `cluster` I32, and optionally `is_seed` U8, those labels are measured and CLUE does not run.
///
/// Out, for each cluster: `cluster`, `layer` I32; `seed_detid`, `cells` U32; `energy`, `x`, `y`, `z` F32.
/// For each hit: `hit_cluster` I32, which is -1 for noise, `hit_is_seed` U8 and `hit_rho` F32.
/// Times, and the settings that begin with `report_`, add further columns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_hgcal_run(
    hgcal: Option<&mut Hgcal>,
    hits: *const Column,
    n_columns: usize,
    results: Option<&mut *mut Results>,
) -> Status {
    make(results, || {
        // SAFETY: the header's rules.
        let (clusterer, inputs) = (&mut given(hgcal, "hgcal")?.0, unsafe {
            Inputs::new(hits, n_columns)
        }?);
        let mut hits = Hits::new(
            inputs.required("x")?,
            inputs.required("y")?,
            inputs.required("layer")?,
            inputs.required("energy")?,
        );
        macro_rules! optional {
            ($($name:ident),+) => { $(hits.$name = inputs.optional(stringify!($name))?;)+ };
        }
        optional!(
            detid,
            z,
            sigma_noise,
            cut_noise,
            time,
            time_error,
            eta,
            phi,
            ieta,
            iphi
        );
        let labels = inputs.optional("cluster")?;
        let is_seed = labels.map_or(Ok(None), |_| inputs.flags("is_seed"))?;
        inputs.finish()?;
        let mut results = Results::default();
        if let Some(labels) = labels {
            add_clusters(
                &mut results,
                clusterer.measure(&hits, labels, is_seed.as_deref())?,
            );
        } else {
            let found = clusterer.run(&hits)?;
            add_clusters(&mut results, found.clusters);
            add_labels(&mut results, found.labels);
        }
        Ok(results)
    })
}

fn add_clusters(results: &mut Results, clusters: Clusters) {
    results
        .add(c"cluster", clusters.label)
        .add(c"layer", clusters.layer)
        .add(c"seed_detid", clusters.seed_detid)
        .add(c"cells", clusters.cells)
        .add(c"energy", clusters.energy)
        .add(c"x", clusters.x)
        .add(c"y", clusters.y)
        .add(c"z", clusters.z);
    if let Some(times) = clusters.times {
        results
            .add(c"time", times.time)
            .add(c"time_error", times.time_error);
    }
    if let Some(members) = clusters.members {
        results
            .add(c"member_offsets", members.offsets)
            .add(c"members", members.rows);
    }
    if let Some(sums) = clusters.sums {
        results
            .add(c"leading_hit", sums.leading_hit)
            .add(c"weight", sums.weight)
            .add(c"weighted_x", sums.weighted_x)
            .add(c"weighted_y", sums.weighted_y);
    }
}

fn add_labels(results: &mut Results, labels: Labels) {
    results.warn_of(
        labels.n_below_cut as u64,
        "hits are below the energy cut, and count as noise",
    );
    let is_seed = labels.is_seed.into_iter().map(u8::from).collect();
    results
        .add(c"hit_cluster", labels.cluster)
        .add(c"hit_is_seed", is_seed)
        .add(c"hit_rho", labels.rho);
    if let Some(links) = labels.links {
        results
            .add(c"hit_nearest_higher", links.nearest_higher)
            .add(c"hit_delta", links.delta);
    }
}

/// Frees it.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_hgcal_free(hgcal: Option<Box<Hgcal>>) {
    free(hgcal);
}
