//! Learning layers and connections.

use itk_offload::simulate::{self, Event, Simulation};
use itk_offload::{
    Backend, Connection, ConnectionTable, Coverage, Error, GbtsSeeder, GbtsSettings, Hits,
    LearnSettings, Particles, Selection, Survey, Truth, score, trackml,
};
use test_support::{Table, data_file, read_bytes};

test_support::on_each_backend!(a_learned_table_finds_the_long_targets_of_other_events);

fn settings(change: impl FnOnce(&mut LearnSettings)) -> LearnSettings {
    let mut settings = LearnSettings::default();
    change(&mut settings);
    settings
}

fn survey(event: &Event) -> Survey {
    let settings = LearnSettings::default();
    Survey::of(&event.hits(), &event.truth(), &event.particles(), &settings).unwrap()
}

/// Particles of the given pT, each with hits on the given layers at growing radii.
fn survey_of_paths(paths: &[(f32, &[u32])]) -> Survey {
    let (mut x, mut layer, mut owner) = (Vec::new(), Vec::new(), Vec::new());
    for (particle, (_, path)) in (1..).zip(paths) {
        // Listed from the outside in, so that the order of rows cannot be what is learned.
        for (step, &id) in path.iter().enumerate().rev() {
            x.push(10.0 + step as f32);
            layer.push(id);
            owner.push(particle);
        }
    }
    let hit_id: Vec<_> = (0..x.len() as u64).collect();
    let particle_id: Vec<_> = (1..=paths.len() as u64).collect();
    let (px, zeros): (Vec<_>, Vec<_>) = paths.iter().map(|path| (path.0, 0.0)).unzip();
    Survey::of(
        &Hits::new(&hit_id, &x, &x, &x, &layer),
        &Truth::new(&hit_id, &owner),
        &Particles::new(&particle_id, [&zeros; 3], [&px, &zeros, &zeros]),
        &LearnSettings::default(),
    )
    .unwrap()
}

fn triples(steps: &[Connection]) -> Vec<(u32, u32, u64)> {
    steps
        .iter()
        .map(|step| (step.inner, step.outer, step.count))
        .collect()
}

#[test]
fn steps_are_counted_thinned_and_freed_of_cycles() {
    let survey = survey_of_paths(&[
        (1.0, &[1, 1, 2, 3]),
        (1.0, &[1, 2, 3]),
        (1.0, &[1, 2, 3, 1]),
        (1.0, &[1, 3]),
        (1.0, &[4]),
        (0.5, &[2, 4]),
    ]);
    let learn = |share_min| {
        let settings = settings(|s| (s.share_min, s.mirror) = (share_min, false));
        survey.learn(&settings).unwrap()
    };
    let all = learn(0.0);
    assert_eq!(
        triples(all.connections.connections()),
        [(1, 2, 3), (1, 3, 1), (2, 3, 3)]
    );
    assert_eq!(triples(&all.broken_cycles), [(3, 1, 1)]);
    let common = learn(0.3).connections;
    assert_eq!(triples(common.connections()), [(1, 2, 3), (2, 3, 3)]);
    let coverage = survey.coverage(&common);
    assert_eq!((coverage.covered_steps, coverage.steps), (6, 8));
    assert_eq!((coverage.covered_tracks, coverage.tracks), (2, 4));

    let soft = survey_of_paths(&[(0.5, &[1, 2])]).learn(&LearnSettings::default());
    assert!(matches!(soft, Err(Error::NothingToLearn)));
    let absurd = survey
        .learn(&settings(|s| s.share_min = f32::NAN))
        .unwrap_err();
    assert!(absurd.to_string().contains("share_min is NaN"));
}

#[test]
fn one_end_of_a_detector_teaches_the_other() {
    let [mut forward, backward] = [[1.0, 4.0], [-4.0, -1.0]].map(|eta_range| {
        let mut simulation = Simulation::default();
        (
            simulation.eta_range,
            simulation.pt_range,
            simulation.noise_hits,
        ) = (eta_range, [1.0, 9.0], 5000);
        survey(&simulation.event(1).unwrap())
    });
    let covered = |learned_from: &Survey, mirror| {
        let table = learned_from
            .learn(&settings(|s| s.mirror = mirror))
            .unwrap()
            .connections;
        let coverage = backward.coverage(&table);
        coverage.covered_steps as f64 / coverage.steps as f64
    };
    assert!(covered(&forward, false) < 0.3);
    assert!(covered(&forward, true) > 0.99);
    forward += backward.clone();
    assert_eq!(covered(&forward, false), 1.0);

    let learned = forward.learn(&LearnSettings::default()).unwrap();
    assert_eq!(
        learned.model.layers().len(),
        simulate::detector().layers().len()
    );
    for (found, real) in learned
        .model
        .layers()
        .iter()
        .zip(simulate::detector().layers())
    {
        assert_eq!((found.id, found.kind), (real.id, real.kind));
        assert!((found.reference - real.reference).abs() < 0.01, "{found:?}");
    }
}

#[test]
fn each_part_is_judged_by_a_table_of_the_others() {
    let parts = [&[1, 2, 3][..], &[1, 2, 4], &[9]].map(|path| survey_of_paths(&[(1.0, path)]));
    let covered = |parts| {
        let coverage = Coverage::held_out(parts, &settings(|s| s.mirror = false)).unwrap();
        (
            coverage.covered_steps,
            coverage.steps,
            coverage.covered_tracks,
        )
    };
    assert_eq!(covered(&parts[..]), (2, 4, 0));
    assert_eq!(covered(&parts[1..]), (0, 2, 0));
}

#[test]
fn straight_tracks_take_nearly_every_step_of_real_ones() {
    let table = ConnectionTable::of_straight_tracks(&simulate::detector()).unwrap();
    let coverage = survey(&Simulation::default().event(1).unwrap()).coverage(&table);
    assert!(
        coverage.covered_steps * 1000 > coverage.steps * 998,
        "{coverage:?}"
    );
    assert!(table.connections().len() < 2 * simulate::connections().connections().len());
}

/// The cuts are ATLAS's, and neither they nor the table have seen the events that are scored.
fn a_learned_table_finds_the_long_targets_of_other_events(backend: Backend) {
    let event = |seed, hits| Simulation::with_hits(hits).event(seed).unwrap();
    let surveys = [1, 2].map(|seed| survey(&event(seed, 30_000)));
    let learned = surveys
        .iter()
        .sum::<Survey>()
        .learn(&LearnSettings::default())
        .unwrap();
    let seeder = GbtsSeeder::new(
        &learned.model,
        &learned.connections,
        GbtsSettings::default(),
        backend,
    );
    let event = event(3, 30_000);
    let seeds = seeder.unwrap().run(&event.hits()).unwrap();
    let score = score(
        seeds.iter(),
        &event.hits(),
        &event.truth(),
        &event.particles(),
    )
    .unwrap();
    assert!(
        score.long_targets > 1000 && score.long_efficiency() >= Some(0.99),
        "{score:?}"
    );
    assert!(score.fake_rate() <= Some(0.02), "{score:?}");
}

fn survey_of_trackml(number: u32, truth_part: &str) -> Option<Survey> {
    let table = |part| data_file(format!("itk/event{number:09}-{part}.csv.gz")).map(Table::read);
    let (hits, truth, particles) = (table("hits")?, table(truth_part)?, table("particles")?);
    let layer = trackml::layer_ids(&hits.column("volume_id"), &hits.column("layer_id")).unwrap();
    let (id, [x, y, z]) = (
        hits.column("hit_id"),
        ["x", "y", "z"].map(|name| hits.column(name)),
    );
    let pixels = Selection::new(&Hits::new(&id, &x, &y, &z, &layer), trackml::is_pixel).unwrap();
    let [vx, vy, vz, px, py, pz] =
        ["vx", "vy", "vz", "px", "py", "pz"].map(|name| particles.column(name));
    let survey = Survey::of(
        &pixels.hits(),
        &Truth::new(&truth.column("hit_id"), &truth.column("particle_id")),
        &Particles::new(
            &particles.column("particle_id"),
            [&vx, &vy, &vz],
            [&px, &py, &pz],
        ),
        &LearnSettings::default(),
    );
    Some(survey.unwrap())
}

#[test]
fn the_trackml_preset_is_what_its_event_teaches_and_covers_another() {
    let Some(survey) = survey_of_trackml(21_000, "pixel-truth") else {
        return;
    };
    let learned = survey.learn(&LearnSettings::default()).unwrap().connections;
    assert_eq!(learned, trackml::connections());
    let independent = read_bytes(data_file("itk/trackml-pixel-connections.txt").unwrap());
    let independent = ConnectionTable::parse(str::from_utf8(&independent).unwrap()).unwrap();
    let pairs = |table: &ConnectionTable| -> Vec<_> {
        table
            .connections()
            .iter()
            .map(|step| (step.inner, step.outer))
            .collect()
    };
    assert_eq!(pairs(&learned), pairs(&independent));

    let coverage = survey_of_trackml(1, "truth").unwrap().coverage(&learned);
    assert!(
        coverage.steps > 100 && coverage.covered_steps * 100 >= coverage.steps * 99,
        "{coverage:?}"
    );
}
