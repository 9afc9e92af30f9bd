//! Clusters a simulated event and prints its most energetic clusters.

use hgcal_layerclusters::simulate::Simulation;
use hgcal_layerclusters::{Backend, Clusterer, Error, Settings};

fn main() -> Result<(), Error> {
    let event = Simulation::default().event(1, 0);
    let mut clusterer = Clusterer::new(Settings::default(), Backend::Auto)?;
    let clusters = clusterer.run(&event.hits())?.clusters;
    println!("{} hits, {} clusters", event.x.len(), clusters.len());

    let mut rows: Vec<_> = (0..clusters.len()).collect();
    rows.sort_by(|&a, &b| clusters.energy[b].total_cmp(&clusters.energy[a]));
    for row in rows.into_iter().take(5) {
        println!(
            "layer {:2}: {:.2} GeV in {:2} cells at ({:.1}, {:.1}) cm",
            clusters.layer[row],
            clusters.energy[row],
            clusters.cells[row],
            clusters.x[row],
            clusters.y[row]
        );
    }
    Ok(())
}
