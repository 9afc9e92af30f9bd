//! Seeds four simulated events on four threads through the work factory, and scores them.

use std::thread;

use itk_offload::{
    Backend, JobCode, OffloadBuffer, Result, Score, TripletSettings, WorkFactory, score, simulate,
};

fn seed_event(factory: &WorkFactory, number: u64) -> Result<Score> {
    let event = simulate::Simulation::default().event(number)?;
    let input = OffloadBuffer::triplet_job(&event.hits(), TripletSettings::default())?;
    let work = factory
        .create_work(JobCode::FIND_SEEDS, &input)?
        .into_work();
    let output = work.expect("a seeding job makes a work item").run()?;
    score(
        output.seeds()?.iter(),
        &event.hits(),
        &event.truth(),
        &event.particles(),
    )
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let mut factory = WorkFactory::new();
    let gpus = factory.configure(Backend::Auto)?;
    println!("running on {} GPUs", gpus.len());
    let model = OffloadBuffer::detector_model(simulate::detector());
    factory.create_work(JobCode::SIL_LAYERS_EXPORT, &model)?;

    let factory = &factory;
    let scores = thread::scope(|scope| {
        let threads = [1, 2, 3, 4].map(|number| scope.spawn(move || seed_event(factory, number)));
        threads.map(|thread| thread.join().expect("seeding does not panic"))
    });
    let mut total = Score::default();
    for score in scores {
        total += score?;
    }
    println!(
        "{} seeds, {} of them fake, find {} of {} long targets",
        total.seeds, total.fake_seeds, total.matched_long_targets, total.long_targets
    );
    Ok(factory.timeline().write_csv(std::io::stdout())?)
}
