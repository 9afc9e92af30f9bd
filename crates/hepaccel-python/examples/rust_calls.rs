//! The Rust half of `benches/overhead.py`: `rust_calls FOLDER DEVICE`.
//!
//! It writes large simulated inputs into the folder, as raw arrays. Then, for each line `CASE N` of
//! standard input, it prints the seconds that each of N calls on that input takes.

use std::collections::HashMap;
use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufWriter, Write, stdin};
use std::path::{Path, PathBuf};
use std::time::Instant;

use bytemuck::{Pod, cast_slice};
use gpu_core::Backend;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Call = Box<dyn FnMut() -> Result<()>>;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let mut next = || arguments.next().ok_or("usage: rust_calls FOLDER DEVICE");
    let (folder, backend) = (PathBuf::from(next()?), next()?.parse()?);
    let [splines, fit] = splines_and_fit(&folder, backend)?;
    let mut cases = HashMap::from([
        ("hcal", hcal(&folder, backend)?),
        ("strips", strips(&folder, backend)?),
        ("hgcal", hgcal(&folder, backend)?),
        ("itk", itk(&folder, backend)?),
        ("splines", splines),
        ("fit", fit),
    ]);
    println!("ready");
    for line in stdin().lines() {
        let line = line?;
        let (name, count) = line.split_once(' ').ok_or("a line is CASE N")?;
        let call = cases.get_mut(name).ok_or("there is no such case")?;
        let mut seconds = Vec::new();
        for _ in 0..count.parse()? {
            let start = Instant::now();
            call()?;
            seconds.push(start.elapsed().as_secs_f64());
        }
        println!("{seconds:?}");
    }
    Ok(())
}

fn save<T: Pod>(folder: &Path, name: &str, values: &[T]) -> Result<()> {
    let file = format!("{name}.{}", std::any::type_name::<T>());
    Ok(fs::write(folder.join(file), cast_slice(values))?)
}

/// Saves fields as `CASE.FIELD.TYPE`.
macro_rules! save {
    ($folder:ident, $case:literal, $from:ident: $($field:ident),+) => {
        $(save($folder, concat!($case, ".", stringify!($field)), &$from.$field[..])?;)+
    };
}

fn discard<T>(result: T) -> Result<()> {
    black_box(result);
    Ok(())
}

fn hcal(folder: &Path, backend: Backend) -> Result<Call> {
    use hcal_conditions::simulate::{FIRST_RUN, Simulation};
    use hcal_conditions::{Era, Reconstructor, Settings};
    let simulation = Simulation::new(Era::Run3, 1);
    for (name, text) in simulation.files() {
        fs::write(folder.join(name), text)?;
    }
    let events = simulation.events(FIRST_RUN, 0..100);
    save!(folder, "hcal", events: raw_id, soi, adc, capid);
    let conditions = simulation.conditions(FIRST_RUN).clone();
    let mut engine = Reconstructor::new(conditions, Settings::default(), backend)?;
    Ok(Box::new(move || discard(engine.run(events.digis()?)?)))
}

fn strips(folder: &Path, backend: Backend) -> Result<Call> {
    use sistrip_clusters::simulate::Simulation;
    use sistrip_clusters::{Clusterizer, Conditions, Settings};
    let tracker = Simulation::new(15_000, 1)?;
    let (conditions, event) = (
        Conditions::from_strips(tracker.conditions())?,
        tracker.event(1)?,
    );
    conditions.write_packed(File::create(folder.join("conditions.strips"))?)?;
    save!(folder, "strips", event: det_id, strip, adc);
    let mut engine = Clusterizer::new(&conditions, None, Settings::default(), backend)?;
    Ok(Box::new(move || discard(engine.run_digis(event.digis())?)))
}

fn hgcal(folder: &Path, backend: Backend) -> Result<Call> {
    use hgcal_layerclusters::{Clusterer, Settings, simulate::Simulation};
    let mut simulation = Simulation::default();
    simulation.showers = 3500;
    let event = simulation.event(1, 0);
    save!(folder, "hgcal", event: x, y, z, layer, energy, sigma_noise, detid);
    let mut engine = Clusterer::new(Settings::default(), backend)?;
    Ok(Box::new(move || discard(engine.run(&event.hits())?)))
}

fn itk(folder: &Path, backend: Backend) -> Result<Call> {
    use itk_offload::{GbtsSeeder, GbtsSettings, simulate};
    let (detector, connections) = (simulate::detector(), simulate::connections());
    let mut layers = "layer,type,ref,min,max\n".to_owned();
    for layer in detector.layers() {
        let (kind, place) = (layer.kind.name(), layer.reference);
        layers += &format!("{},{kind},{place},{},{}\n", layer.id, layer.min, layer.max);
    }
    fs::write(folder.join("layers.csv"), layers)?;
    fs::write(folder.join("connections.txt"), connections.to_text())?;
    let event = simulate::Simulation::with_hits(200_000).event(1)?;
    save!(folder, "itk", event: hit_id, x, y, z, layer, width);
    let mut engine = GbtsSeeder::new(&detector, &connections, GbtsSettings::default(), backend)?;
    Ok(Box::new(move || discard(engine.run(&event.hits())?)))
}

fn splines_and_fit(folder: &Path, backend: Backend) -> Result<[Call; 2]> {
    use spline_fit::{Axis, Events, Input, Kind, Likelihood, Model, Parameter, Parameters, Sample};
    use spline_monolith::simulate::Simulation;
    use spline_monolith::{Reweighter, format};
    let mut simulation = Simulation::default();
    (simulation.n_events, simulation.n_dials) = (1_000_000, 50);
    (simulation.n_knots, simulation.presence) = (2, 0.6);
    let monolith = simulation.monolith()?;
    let mut file = BufWriter::new(File::create(folder.join("monolith.splines"))?);
    format::write_packed(&monolith, &mut file)?;
    file.flush()?;
    let energy: Vec<_> = (0..simulation.n_events)
        .map(|event| (event % 100) as f64)
        .collect();
    save(folder, "fit.energy", &energy)?;

    let parameters = monolith.dials().iter().map(|dial| {
        Parameter::new(
            &dial.name,
            Kind::spline(&dial.name, dial.interpolation),
            0.0,
            1.0,
        )
    });
    let mut input = Input::new(Events::new(energy.len()).with("energy", &energy));
    input.splines = Some(monolith.clone());
    let axis = Axis::new("energy", (0..=100).map(f64::from).collect());
    let samples = [Sample::new("all", vec![axis], vec![input])];
    let model = Model::new(&Parameters::new(parameters.collect())?, &samples)?;
    let mut likelihood = Likelihood::new(&model, Default::default(), backend)?;
    let mut reweighter = Reweighter::new(&monolith, Default::default(), backend)?;
    let point = [0.5; 50];
    Ok([
        Box::new(move || discard(reweighter.run(&point)?)),
        Box::new(move || discard(likelihood.evaluate(&point)?)),
    ])
}
