//! From a manifest and its conditions files to energies, across a run boundary.

use std::collections::HashMap;
use std::path::PathBuf;

use hcal_conditions::simulate::{FIRST_RUN, MANIFEST, SECOND_RUN, Simulation};
use hcal_conditions::{Backend, ConditionsStore, Era, Manifest, Reconstructor, Settings, Summary};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let simulation = Simulation::new(Era::Run3, 1);
    let files: HashMap<PathBuf, _> = simulation
        .files()
        .into_iter()
        .map(|(name, text)| (name.into(), text))
        .collect();
    let mut store = ConditionsStore::new(Manifest::from_yaml(&files[&PathBuf::from(MANIFEST)])?);

    for run in [FIRST_RUN, SECOND_RUN] {
        // For files on disk: `|file| std::fs::read(folder.join(file))`.
        let conditions = store.for_run(run, |file| files.get(file).ok_or("no such file"))?;
        for (file, report) in store.take_reports() {
            println!("{}: {report}", file.display());
        }

        let events = simulation.events(run, 0..10);
        let digis = events.digis()?;
        let hits =
            Reconstructor::new(conditions, Settings::default(), Backend::Auto)?.run(digis)?;

        let mut summary = Summary::default();
        summary.add(digis, &hits);
        let total = |energies: &[f32]| energies.iter().copied().map(f64::from).sum::<f64>();
        println!(
            "run {run}: {summary}; {:.0} GeV found of {:.0} deposited\n",
            total(&hits.energy),
            total(&events.true_energy)
        );
    }
    Ok(())
}
