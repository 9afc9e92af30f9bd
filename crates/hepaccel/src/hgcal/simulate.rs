//! The toy events that `hepaccel simulate hgcal` writes.

use hgcal_layerclusters::simulate::{Event, Simulation};

use crate::columns::{Table, table};

/// An event of silicon hits, and a smaller one that reaches into the scintillator.
pub(crate) fn simulate(seed: u64, number: u32) -> [Table; 2] {
    let mut silicon = Simulation::default();
    silicon.times = true;
    let mut mixed = silicon.clone();
    (mixed.showers, mixed.hadrons, mixed.noise_hits) = (20, 20, 500);
    [silicon, mixed].map(|simulation| columns(simulation.event(seed, number.into())))
}

fn columns(hits: Event) -> Table {
    let mut columns = table! {
        "detid": hits.detid,
        "layer": hits.layer,
        "x": hits.x,
        "y": hits.y,
        "z": hits.z,
        "energy": hits.energy,
        "sigma_noise": hits.sigma_noise,
        "sensor": hits.sensor,
        "time": hits.time.unwrap_or_default(),
        "time_error": hits.time_error.unwrap_or_default(),
    };
    if let (Some(eta), Some(phi), Some(ieta), Some(iphi)) =
        (hits.eta, hits.phi, hits.ieta, hits.iphi)
    {
        columns.extend(table! { "eta": eta, "phi": phi, "ieta": ieta, "iphi": iphi });
    }
    columns
}
