//! Graph-based seeds of simulated and public events, on each back end.

use std::collections::{BTreeMap, BTreeSet};

use itk_offload::simulate::{self, Event, Simulation};
use itk_offload::{
    Backend, Error, GbtsSeeder, GbtsSettings, HitGraph, Hits, Seeds, TripletSeeder,
    TripletSettings, score, trackml,
};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use test_support::{Table, data_file};

use crate::public_event::PublicEvent;
use crate::{assert_same, gbts_reference, simulated};

test_support::on_each_backend!(
    every_setting_matches_the_reference,
    crowded_nodes_lose_nothing,
    a_large_jet_gives_its_tracks,
    a_muon_gives_one_seed,
    row_order_does_not_matter,
    earlier_events_do_not_matter,
    both_seeders_estimate_the_track,
    both_seeders_follow_the_beam,
    both_seeders_keep_to_the_region,
    both_seeders_scale_with_the_field,
    a_large_public_event_is_seeded_as_well_as_by_acts,
);

pub fn settings(change: impl FnOnce(&mut GbtsSettings)) -> GbtsSettings {
    let mut settings = GbtsSettings::default();
    change(&mut settings);
    settings
}

pub fn seeder(settings: &GbtsSettings, backend: Backend) -> GbtsSeeder {
    let (model, table) = (simulate::detector(), simulate::connections());
    GbtsSeeder::new(&model, &table, settings.clone(), backend).unwrap()
}

/// The seeds on `backend`, after checking that the CPU gives the same bits.
fn seeds_of(hits: &Hits, settings: &GbtsSettings, backend: Backend) -> Seeds {
    let seeds = seeder(settings, backend).run(hits).unwrap();
    if backend != Backend::Cpu {
        assert_same(&seeds, &seeder(settings, Backend::Cpu).run(hits).unwrap());
    }
    seeds
}

fn links_of(graph: &HitGraph) -> Vec<[u64; 3]> {
    let mut links = Vec::new();
    for (edge, neighbours) in graph.iter().enumerate() {
        for neighbour in neighbours.iter().map(|&index| index as usize) {
            assert_eq!(graph.outer[neighbour], graph.inner[edge]);
            links.push([graph.inner[neighbour], graph.inner[edge], graph.outer[edge]]);
        }
    }
    links.sort_unstable();
    links
}

/// Single precision may put one link in a thousand on the other side of a cut.
fn check_against_reference(hits: &Hits, settings: &GbtsSettings, backend: Backend) -> HitGraph {
    let (model, table) = (simulate::detector(), simulate::connections());
    let expected = gbts_reference::seed(hits, &model, &table, settings);
    let graph = seeder(settings, backend).graph(hits).unwrap();
    let [links, expected_links] = [links_of(&graph), expected.links].map(BTreeSet::from_iter);
    let odd: Vec<_> = links.symmetric_difference(&expected_links).collect();
    assert!(odd.len() <= links.len() / 1000, "{odd:?} {settings:?}");

    let seeds = seeds_of(hits, settings, backend);
    assert_eq!(seeds.counters.links, links.len() as u64);
    let edges = graph.iter().filter(|neighbours| !neighbours.is_empty());
    assert_eq!(seeds.counters.edges, edges.count() as u64);
    assert!(
        seeds.len() >= 20 && seeds.quality.is_sorted(),
        "{settings:?}"
    );
    let lists = seeds.iter().map(<[u64]>::to_vec);
    let found: BTreeMap<_, _> = lists.zip(&seeds.quality).collect();
    assert_eq!(
        Vec::from_iter(found.keys()),
        Vec::from_iter(expected.seeds.keys()),
        "{settings:?}"
    );
    for (ids, &quality) in found {
        assert!(
            (f64::from(quality) - expected.seeds[&ids]).abs() < 1e-3,
            "{ids:?}"
        );
    }
    graph
}

fn every_setting_matches_the_reference(backend: Backend) {
    let changes: [fn(&mut GbtsSettings); 9] = [
        |_| {},
        |_| {},
        |s| s.pt_min = 0.4,
        |s| s.pt_min = 2.0,
        |s| s.b_field = 3.0,
        |s| (s.d0_max, s.min_hits) = (0.1, 3),
        |s| s.min_hits = 6,
        |s| (s.tau_ratio_max, s.dphi_max, s.dcurvature_max) = (0.02, 0.03, 2e-4),
        |s| (s.z_min, s.z_max) = (-20.0, 60.0),
    ];
    for (seed, change) in (0..).zip(changes) {
        // A wedge across the seam at ±π is as crowded as a whole event of ten times the tracks.
        let event = simulated(200, seed, |simulation| {
            (simulation.phi_range, simulation.hit_efficiency) = ([2.8, 3.5], 0.95);
        });
        let mut hits = event.hits();
        hits.width = hits.width.filter(|_| seed % 3 == 1);
        check_against_reference(&hits, &settings(change), backend);
    }
}

/// The edges and the links of a node overflow a GPU's shared memory, and all its buffers are short.
fn crowded_nodes_lose_nothing(backend: Backend) {
    let mut simulation = Simulation::jet(230);
    (simulation.jet_radius, simulation.pt_range) = (0.1, [20.0, 200.0]);
    let event = simulation.event(1).unwrap();
    // Squeezed in azimuth, so that every pair of hits is an edge, but few edges line up.
    let polar = event
        .x
        .iter()
        .zip(&event.y)
        .map(|(x, y)| (x.hypot(*y), y.atan2(*x)));
    let axis = event.y[0].atan2(event.x[0]);
    let squeezed = polar.map(|(r, phi)| (r, 0.03 * (phi - axis).sin()));
    let (x, y): (Vec<_>, Vec<_>) = squeezed
        .map(|(r, phi)| (r * phi.cos(), r * phi.sin()))
        .unzip();
    let hits = Hits::new(&event.hit_id, &x, &y, &event.z, &event.layer);
    let graph = check_against_reference(&hits, &settings(|s| s.tau_ratio_max = 2e-4), backend);
    let mut links_at = BTreeMap::<_, usize>::new();
    for (middle, neighbours) in graph.inner.iter().zip(graph.iter()) {
        *links_at.entry(middle).or_default() += neighbours.len();
    }
    assert!(links_at.values().max() > Some(&64), "{links_at:?}");
}

fn a_large_jet_gives_its_tracks(backend: Backend) {
    let event = Simulation::jet(500).event(1).unwrap();
    let seeds = seeds_of(&event.hits(), &GbtsSettings::default(), backend);
    let score = score(
        seeds.iter(),
        &event.hits(),
        &event.truth(),
        &event.particles(),
    )
    .unwrap();
    println!("{score:?} {:?}", seeds.counters);
    assert!(score.long_targets >= 490, "{score:?}");
    assert!(score.long_efficiency().unwrap() >= 0.9, "{score:?}");
}

fn a_muon_gives_one_seed(backend: Backend) {
    let event = Simulation::muon().event(1).unwrap();
    let seeds = seeds_of(&event.hits(), &settings(|s| s.add_triplets = true), backend);
    let mut ids = event.hit_id.clone();
    let radius = |id: &u64| event.x[*id as usize - 1].hypot(event.y[*id as usize - 1]) as u32;
    ids.sort_by_key(radius);
    assert_eq!((seeds.len(), &seeds.hit_ids), (1, &ids));
    assert!((seeds.pt[0].abs() / 10.0 - 1.0).abs() < 0.1, "{seeds:?}");
}

fn row_order_does_not_matter(backend: Backend) {
    let event = simulated(500, 4, |_| {});
    let mut rows: Vec<_> = (0..event.x.len()).collect();
    rows.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    let [x, y, z] = [&event.x, &event.y, &event.z]
        .map(|column| Vec::from_iter(rows.iter().map(|&row| column[row])));
    let (id, layer): (Vec<_>, Vec<_>) = (rows
        .iter()
        .map(|&row| (event.hit_id[row], event.layer[row])))
    .unzip();
    let (shuffled, mut sorted) = (Hits::new(&id, &x, &y, &z, &layer), event.hits());
    sorted.width = None;
    let mut seeder = seeder(&settings(|s| s.add_triplets = true), backend);
    assert_same(
        &seeder.run(&shuffled).unwrap(),
        &seeder.run(&sorted).unwrap(),
    );
    assert!(seeder.graph(&shuffled).unwrap() == seeder.graph(&sorted).unwrap());
}

fn earlier_events_do_not_matter(backend: Backend) {
    let settings = settings(|s| s.add_triplets = true);
    let mut reused = seeder(&settings, backend);
    for tracks in [1, 300, 0, 900, 50] {
        let event = simulated(tracks, 5, |_| {});
        let fresh = seeds_of(&event.hits(), &settings, Backend::Cpu);
        assert_same(&reused.run(&event.hits()).unwrap(), &fresh);
    }
}

#[test]
fn the_number_of_threads_does_not_matter() {
    let event = simulated(3000, 6, |simulation| simulation.phi_range = [0.0, 2.0]);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let settings = settings(|s| s.add_triplets = true);
        (pool.unwrap()).install(|| seeds_of(&event.hits(), &settings, Backend::Cpu))
    };
    assert_same(&on(5), &on(1));
}

/// The seeds of both algorithms, with the settings that they share.
fn both(hits: &Hits, backend: Backend, change: impl FnOnce(&mut GbtsSettings)) -> [Seeds; 2] {
    let (graph, mut triplets) = (settings(change), TripletSettings::default());
    (triplets.beam, triplets.b_field) = (graph.beam, graph.b_field);
    (triplets.eta_range, triplets.phi_range) = (graph.eta_range, graph.phi_range);
    [
        seeds_of(hits, &graph, backend),
        crate::seeds_of(hits, &simulate::detector(), &triplets, backend),
    ]
}

/// Sparse tracks that do not scatter.
fn clean_event() -> Event {
    simulated(150, 8, |simulation| {
        (simulation.material, simulation.noise_hits) = (0.0, 0);
        (simulation.pt_range, simulation.eta_range) = ([1.2, 4.0], [-2.0, 2.0]);
    })
}

fn both_seeders_estimate_the_track(backend: Backend) {
    let event = clean_event();
    // Seen from a beam line beside theirs, the tracks have an impact parameter.
    for seeds in both(&event.hits(), backend, |s| s.beam = [0.2, 0.0]) {
        let mut errors: [Vec<f32>; 5] = Default::default();
        for (seed, ids) in seeds.iter().enumerate() {
            let particle = event.hit_particle_id[ids[0] as usize - 1];
            let row = event
                .particle_id
                .iter()
                .position(|&id| id == particle)
                .unwrap();
            let [px, py, pz] = event.momentum.each_ref().map(|column| column[row]);
            let [x, y, z] = event.vertex.each_ref().map(|column| column[row]);
            let (pt, phi) = (px.hypot(py), py.atan2(px));
            let along = (x - 0.2) * phi.cos() + y * phi.sin();
            let misses = [
                seeds.pt[seed] / pt / -event.charge[row] as f32 - 1.0,
                seeds.eta[seed] - (pz / pt).asinh(),
                (seeds.phi[seed] - phi).sin(),
                seeds.z0[seed] - (z - along * pz / pt),
                seeds.d0[seed] - (y * phi.cos() - (x - 0.2) * phi.sin()),
            ];
            (errors.iter_mut().zip(misses)).for_each(|(all, miss)| all.push(miss.abs()));
        }
        assert!(seeds.len() > 130);
        for (mut errors, limit) in errors.into_iter().zip([0.05, 0.001, 0.002, 0.1, 0.1]) {
            errors.sort_by(f32::total_cmp);
            let most = errors[errors.len() * 9 / 10];
            assert!(most < limit, "{most} for {limit}");
        }
    }
}

fn both_seeders_follow_the_beam(backend: Backend) {
    let mut event = clean_event();
    // On a grid of 2⁻¹², so that the shift is exact.
    for value in event.x.iter_mut().chain(&mut event.y) {
        *value = (*value * 4096.0).round() / 4096.0;
    }
    let centred = both(&event.hits(), backend, |_| {});
    event.x.iter_mut().for_each(|x| *x += 6.0);
    event.y.iter_mut().for_each(|y| *y -= 4.5);
    let moved = both(&event.hits(), backend, |s| s.beam = [6.0, -4.5]);
    let unaware = both(&event.hits(), backend, |_| {});
    for ((centred, moved), unaware) in centred.iter().zip(&moved).zip(&unaware) {
        assert_same(moved, centred);
        assert!(unaware.len() < centred.len() / 2);
    }
}

fn both_seeders_keep_to_the_region(backend: Backend) {
    let event = clean_event();
    let region =
        |s: &mut GbtsSettings| (s.eta_range, s.phi_range) = (Some([-0.3, 1.5]), Some([1.0, -2.0]));
    let whole = both(&event.hits(), backend, |_| {});
    for (part, whole) in both(&event.hits(), backend, region).iter().zip(&whole) {
        let is_inside = |seed: &usize| {
            (-0.3..=1.5).contains(&whole.eta[*seed]) && !(-2.0..1.0).contains(&whole.phi[*seed])
        };
        let inside = (0..whole.len()).filter(is_inside);
        let inside: Vec<_> = inside.flat_map(|seed| whole.iter().nth(seed)).collect();
        assert!((20..whole.len() / 2).contains(&inside.len()));
        assert_eq!(Vec::from_iter(part.iter()), inside);
    }
}

fn both_seeders_scale_with_the_field(backend: Backend) {
    let event = simulated(200, 9, |simulation| {
        (simulation.b_field, simulation.pt_range) = (4.0, [1.1, 1.4]);
        simulation.eta_range = [-1.0, 1.0];
    });
    let efficiencies = |b_field| {
        both(&event.hits(), backend, |s| s.b_field = b_field).map(|seeds| {
            let score = score(
                seeds.iter(),
                &event.hits(),
                &event.truth(),
                &event.particles(),
            );
            score.unwrap().long_efficiency().unwrap()
        })
    };
    let (told, untold) = (efficiencies(4.0), efficiencies(2.0));
    assert!(told.iter().all(|&share| share > 0.97), "{told:?}");
    assert!(untold.iter().all(|&share| share < 0.05), "{untold:?}");
}

fn a_large_public_event_is_seeded_as_well_as_by_acts(backend: Backend) {
    let Some(event) = PublicEvent::read(21_000, "pixel-truth") else {
        return;
    };
    let (model, table) = (trackml::detector(), trackml::connections());
    let run = |hits: &Hits, add_triplets| {
        let settings = settings(|s| s.add_triplets = add_triplets);
        let [seeds, on_cpu] = [backend, Backend::Cpu].map(|backend| {
            let seeder = GbtsSeeder::new(&model, &table, settings.clone(), backend);
            seeder.unwrap().run(hits).unwrap()
        });
        assert_same(&seeds, &on_cpu);
        (event.score(seeds.iter()), seeds)
    };
    let (_, plain) = run(&event.pixels.hits(), false);
    event.check_gbts_quality(&plain);

    let (score, more) = run(&event.pixels.hits(), true);
    assert!(
        score.efficiency() >= Some(0.96) && score.fake_rate() <= Some(0.03),
        "{score:?}"
    );
    assert!(more.hit_ids.starts_with(&plain.hit_ids));

    let (score, _) = run(&event.hits(), false);
    assert!(
        score.long_efficiency() >= Some(0.99) && score.fake_rate() <= Some(0.01),
        "{score:?}"
    );

    // Further forward, ACTS's seeds depend on the order in which it removes edges.
    let theirs = Table::read(data_file("itk/event000021000-acts-gbts-seeds.csv.gz").unwrap());
    let ids = |list: &String| list.split(' ').map(|id| id.parse().unwrap()).collect();
    let theirs: BTreeSet<Vec<u64>> = theirs.column("hit_ids").iter().map(ids).collect();
    let central = plain
        .iter()
        .zip(&plain.eta)
        .filter(|(_, eta)| eta.abs() < 1.1);
    let (shared, own): (Vec<_>, Vec<_>) = central.partition(|(ids, _)| theirs.contains(*ids));
    assert!(shared.len() > 500 && own.is_empty(), "{own:?}");
}

#[test]
fn absurd_settings_are_refused_by_name() {
    type Change = fn(&mut GbtsSettings);
    let cases: [(&str, Change); 9] = [
        ("pt_min", |s| s.pt_min = 900.0),
        ("b_field", |s| s.b_field = 0.0),
        ("min_hits", |s| s.min_hits = 2),
        ("triplet_d0_max", |s| s.triplet_d0_max = -1.0),
        ("dphi_max", |s| s.dphi_max = f32::NAN),
        ("z_min", |s| s.z_min = 151.0),
        ("beam", |s| s.beam = [0.0, f32::INFINITY]),
        ("eta_range", |s| s.eta_range = Some([1.0, -1.0])),
        ("eta_range", |s| s.eta_range = Some([5.0, 6.0])),
    ];
    let (model, table) = (simulate::detector(), simulate::connections());
    for (expected, change) in cases {
        let error = GbtsSeeder::new(&model, &table, settings(change), Backend::Cpu).unwrap_err();
        assert!(
            matches!(error, Error::Setting { name, .. } if name == expected),
            "{error}"
        );
    }
    let beam = crate::settings(|s| s.beam = [f32::NAN, 0.0]);
    assert!(TripletSeeder::new(&model, beam, Backend::Cpu).is_err());
}
