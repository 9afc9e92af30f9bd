//! Writes simulated events as a `.raw` file in memory, then reads and clusters them.

use std::io::Cursor;

use sistrip_clusters::simulate::Simulation;
use sistrip_clusters::{
    Backend, Cabling, Clusterizer, Conditions, DropSummary, FrdReader, FrdWriter, Result, Settings,
};

fn main() -> Result<()> {
    let tracker = Simulation::new(1000, 1)?;
    let mut writer = FrdWriter::new(Cursor::new(Vec::new()))?;
    for number in 1..=3 {
        writer.write(&tracker.event(number)?.raw)?;
    }
    let file = writer.finish()?.into_inner();

    let conditions = Conditions::from_strips(tracker.conditions())?;
    let cabling = Cabling::new(tracker.cabling())?;
    let mut clusterizer = Clusterizer::new(
        &conditions,
        Some(&cabling),
        Settings::default(),
        Backend::Auto,
    )?;
    println!(
        "running on {}",
        clusterizer
            .device()
            .map_or("the CPU", |device| device.name())
    );

    let mut drops = DropSummary::default();
    for event in FrdReader::new(file.as_slice()) {
        let event = event?;
        let found = clusterizer.run_raw(&event)?;
        let (n_clusters, n_modules) = (found.clusters.len(), found.clusters.modules().count());
        println!(
            "event {}: {n_clusters} clusters on {n_modules} modules",
            event.id().event
        );
        drops.add(&found.dropped);
    }
    if !drops.is_empty() {
        eprintln!("{drops}");
    }
    Ok(())
}
