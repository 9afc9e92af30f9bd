use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spline_fit::infer::{Checkpoint, Draw, Method, Sampler, SamplerSettings};
use twox_hash::XxHash64;

use super::samplers::{run, short};
use super::*;

const HEAD: usize = 28;

/// A record after every step.
fn records(likelihood: &mut Likelihood, method: Method) -> Vec<Vec<u8>> {
    let (settings, n_steps) = short(method);
    let (start, n_steps) = (centres(likelihood), settings.n_warmup + n_steps);
    let mut sampler = Sampler::new(likelihood, &start, settings).unwrap();
    let mut record = || {
        let (draws, mut bytes) = (sampler.step().unwrap(), Vec::new());
        sampler.checkpoint(draws).write(&mut bytes).unwrap();
        bytes
    };
    (0..n_steps).map(|_| record()).collect()
}

/// All the draws of a short run that goes on from this file.
fn finish(
    likelihood: &mut Likelihood,
    settings: SamplerSettings,
    mut file: &[u8],
) -> Result<Vec<Draw>, spline_fit::Error> {
    let (mut draws, mut last, start) = (Vec::new(), None, centres(likelihood));
    while let Some(checkpoint) = Checkpoint::read(&mut file)? {
        draws.extend_from_slice(checkpoint.draws());
        last = Some(checkpoint);
    }
    let mut sampler = match last {
        Some(checkpoint) => Sampler::resume(likelihood, &start, settings, checkpoint)?,
        None => Sampler::new(likelihood, &start, settings)?,
    };
    while sampler.n_steps() < 60 {
        draws.extend(sampler.step()?);
    }
    Ok(draws)
}

fn reseal(record: &mut [u8]) {
    let (head, body) = record.split_at_mut(HEAD);
    for part in [head, body] {
        let (content, checksum) = part.split_last_chunk_mut().unwrap();
        *checksum = XxHash64::oneshot(0, content).to_le_bytes();
    }
}

#[test]
fn a_run_cut_at_any_byte_goes_on_to_the_same_draws() {
    let mut likelihood = spectrum(Backend::Cpu);
    for &method in Method::ALL {
        let (unbroken, records) = (
            run(&mut likelihood, short(method)),
            records(&mut likelihood, method),
        );
        let file = records.concat();
        let in_second_head = (0..=HEAD).step_by(7).map(|extra| records[0].len() + extra);
        for length in (0..file.len())
            .step_by(file.len() / 23)
            .chain(in_second_head)
            .chain([file.len()])
        {
            assert_eq!(
                finish(&mut likelihood, short(method).0, &file[..length]).unwrap(),
                unbroken,
                "{method} at {length}"
            );
        }
    }
}

#[test]
fn a_checkpoint_of_another_run_is_refused() {
    let (mut likelihood, settings) = (spectrum(Backend::Cpu), short(Method::Metropolis).0);
    let record = records(&mut likelihood, Method::Metropolis).remove(45);
    let refuse =
        |likelihood: &mut Likelihood, settings: &SamplerSettings, record: &[u8], expected: &str| {
            let error = finish(likelihood, settings.clone(), record)
                .unwrap_err()
                .to_string();
            assert!(error.contains(expected), "{error}");
        };
    let (mut reseeded, mut newer) = (settings.clone(), record.clone());
    (reseeded.seed, newer[8]) = (7, 2);
    reseal(&mut newer);
    refuse(&mut likelihood, &reseeded, &record, "other settings");
    refuse(&mut likelihood, &settings, &newer, "version 2");
    refuse(&mut likelihood, &settings, b"x,y", "no checkpoint");
    likelihood.set_data(&[501.0; 20]).unwrap();
    refuse(&mut likelihood, &settings, &record, "another model");

    let with_callback = |callback| formula(vec![abstract_parameter("x", 0.0, 1.0)], callback);
    let record = records(
        &mut with_callback(|p| 1.0 + p[0] * p[0]),
        Method::Metropolis,
    )
    .remove(45);
    refuse(
        &mut with_callback(|p| 1.0 + 2.0 * p[0] * p[0]),
        &settings,
        &record,
        "another model",
    );
}

#[test]
fn version_1_still_opens() {
    let checkpoint = Checkpoint::read(&include_bytes!("version_1.checkpoint")[..])
        .unwrap()
        .unwrap();
    let (draws, mut likelihood) = (checkpoint.draws(), spectrum(Backend::Cpu));
    assert_eq!((draws.len(), draws[2].chain, draws[2].step), (3, 2, 5));
    assert_near(
        likelihood.evaluate(&draws[2].point).unwrap().total(),
        draws[2].total,
        1e-3,
    );
}

#[test]
fn mutations_are_refused_and_never_panic() {
    let (mut likelihood, mut random) = (
        spectrum(Backend::Cpu),
        ChaCha8Rng::seed_from_u64(test_support::mutation_seed(1)),
    );
    let records = records(&mut likelihood, Method::Metropolis);
    for _ in 0..test_support::mutation_rounds(300) {
        let mut record = records[random.random_range(0..records.len())].clone();
        let at = random.random_range(0..record.len());
        record[at] ^= random.random_range(1..=255);
        assert!(Checkpoint::read(&record[..]).is_err(), "byte {at}");
        // With its checksums mended the damage reaches the parser. Any answer will do.
        reseal(&mut record);
        let _ = finish(&mut likelihood, short(Method::Metropolis).0, &record);
    }
}
