//! Graph-based seeding of a few hits placed by hand, and of inputs past its limits.

use itk_offload::{
    Backend, Connection, ConnectionTable, DetectorModel, Error, GbtsSeeder, GbtsSettings, Hits,
    Layer, LayerKind, Seeds,
};

use crate::assert_same;
use crate::gbts::settings;

test_support::on_each_backend!(
    too_few_hits_give_no_seed,
    three_hits_make_a_seed_only_on_request,
    a_triplet_must_explain_every_layer_that_it_crosses,
    collinear_hits_have_infinite_pt,
    coincident_hits_go_to_the_lower_ids,
    a_hit_that_cannot_be_placed_is_named,
    a_chain_may_have_64_hits,
    a_large_pile_of_hits_is_refused,
);

type Point = (u32, [f32; 3]);

fn radius(layer: u32) -> f32 {
    30.0 + 40.0 * layer as f32
}

/// Seeds hits with ids from 0, in 70 barrels of which all but the last lead to the next.
fn seed(points: &[Point], settings: GbtsSettings, backend: Backend) -> Result<Seeds, Error> {
    let layers = (0..70).map(|id| Layer::new(id, LayerKind::Barrel, radius(id), -2e3, 2e3));
    let model = DetectorModel::new(layers.collect())?;
    let table = ConnectionTable::new((0..68).map(|id| Connection::new(id, id + 1, 0)))?;
    let id: Vec<u64> = (0..points.len() as u64).collect();
    let layer: Vec<_> = points.iter().map(|point| point.0).collect();
    let [x, y, z] = [0, 1, 2].map(|axis| Vec::from_iter(points.iter().map(|point| point.1[axis])));
    let run = |backend| {
        GbtsSeeder::new(&model, &table, settings.clone(), backend)?
            .run(&Hits::new(&id, &x, &y, &z, &layer))
    };
    let seeds = run(backend)?;
    if backend != Backend::Cpu {
        assert_same(&seeds, &run(Backend::Cpu)?);
    }
    Ok(seeds)
}

fn line(hits: u32) -> Vec<Point> {
    let point = |layer| (layer, [radius(layer), 0.0, 0.5 * radius(layer)]);
    (0..hits).map(point).collect()
}

fn with_triplets() -> GbtsSettings {
    settings(|s| s.add_triplets = true)
}

fn too_few_hits_give_no_seed(backend: Backend) {
    for hits in 0..3 {
        assert_eq!(
            seed(&line(hits), with_triplets(), backend).unwrap(),
            Seeds::default()
        );
    }
}

fn three_hits_make_a_seed_only_on_request(backend: Backend) {
    let plain = seed(&line(3), GbtsSettings::default(), backend).unwrap();
    assert_eq!((plain.len(), plain.counters.links), (0, 1));
    for settings in [with_triplets(), settings(|s| s.min_hits = 3)] {
        assert_eq!(
            seed(&line(3), settings, backend).unwrap().hit_ids,
            [0, 1, 2]
        );
    }
}

fn a_triplet_must_explain_every_layer_that_it_crosses(backend: Backend) {
    let with_stray = |layer| [line(3), vec![(layer, [0.0, radius(layer), 0.0])]].concat();
    assert!(
        seed(&with_stray(3), with_triplets(), backend)
            .unwrap()
            .is_empty()
    );
    let unconnected = seed(&with_stray(69), with_triplets(), backend).unwrap();
    assert_eq!(
        (unconnected.len(), unconnected.counters.unconnected_hits),
        (1, 1)
    );
    let beside_the_beam: Vec<_> = (line(3)
        .into_iter()
        .map(|(id, [x, _, z])| (id, [x, 0.25, z])))
    .collect();
    let seeds = seed(&beside_the_beam, with_triplets(), backend).unwrap();
    assert_eq!((seeds.len(), seeds.counters.links), (0, 1));
}

fn collinear_hits_have_infinite_pt(backend: Backend) {
    let seeds = seed(&line(4), with_triplets(), backend).unwrap();
    assert_eq!(seeds.hit_ids, [0, 1, 2, 3]);
    let found =
        [&seeds.quality, &seeds.pt, &seeds.phi, &seeds.z0, &seeds.d0].map(|column| column[0]);
    assert_eq!(found, [-10.5, f32::INFINITY, 0.0, 0.0, 0.0]);
    assert!((seeds.eta[0] - 0.5_f32.asinh()).abs() < 1e-6);
}

/// Each head has 125 branches of one score, more than a warp has lanes.
fn coincident_hits_go_to_the_lower_ids(backend: Backend) {
    let seeds = seed(&line(5).repeat(5), GbtsSettings::default(), backend).unwrap();
    assert_eq!(seeds.hit_ids, [0, 1, 2, 3, 4]);
    assert_eq!(seeds.counters.links, 3 * 125);
}

fn a_hit_that_cannot_be_placed_is_named(backend: Backend) {
    let beam = settings(|s| s.beam = [1.0, 2.0]);
    for (point, settings, expected) in [
        (
            (0, [0.0, 0.0, 5.0]),
            GbtsSettings::default(),
            "is on the beam line",
        ),
        ((0, [1.0, 2.0, 5.0]), beam, "is on the beam line"),
        (
            (99, [5.0; 3]),
            GbtsSettings::default(),
            "hit 4 is on layer 99",
        ),
        (
            (0, [5.0, f32::NAN, 5.0]),
            GbtsSettings::default(),
            "hit 4 has y = NaN",
        ),
    ] {
        let error = seed(&[line(4), vec![point]].concat(), settings, backend).unwrap_err();
        assert!(
            error.to_string().contains(expected) && error.row() == Some(4),
            "{error}"
        );
    }
}

fn a_chain_may_have_64_hits(backend: Backend) {
    let seeds = seed(&line(64), GbtsSettings::default(), backend).unwrap();
    assert_eq!(seeds.hit_ids, Vec::from_iter(0..64));
    for hits in [65, 69] {
        let error = seed(&line(hits), GbtsSettings::default(), backend).unwrap_err();
        assert!(matches!(error, Error::TooMany { limit: 64, .. }), "{error}");
    }
}

fn a_large_pile_of_hits_is_refused(backend: Backend) {
    let with_copies = |copies| [[line(1)[0]].repeat(copies), line(3)[1..].to_vec()].concat();
    let seeds = seed(&with_copies(16_383), GbtsSettings::default(), backend).unwrap();
    assert_eq!(seeds.counters.links, 16_383);
    // Too many edges at one node, and too many branches below one head.
    for points in [with_copies(16_384), line(13).repeat(4)] {
        let error = seed(&points, GbtsSettings::default(), backend).unwrap_err();
        assert!(matches!(error, Error::GraphTooDense), "{error}");
    }
}
