//! TrackML's conventions, and its events.

use std::sync::OnceLock;

use itk_offload::{
    Backend, DetectorModel, Hits, InputTable, JobCode, OffloadBuffer, TripletSettings, trackml,
};
use test_support::{Table, data_file};

use crate::factory::{factory, work};
use crate::input::check;
use crate::public_event::PublicEvent;
use crate::{assert_same, reference, seeds_of, settings};

test_support::on_each_backend!(event_21000_is_seeded, a_thinned_event_matches_the_reference);

fn event_21000() -> Option<&'static PublicEvent> {
    static EVENT: OnceLock<Option<PublicEvent>> = OnceLock::new();
    data_file("itk")?;
    EVENT
        .get_or_init(|| PublicEvent::read(21_000, "pixel-truth"))
        .as_ref()
}

fn event_21000_is_seeded(backend: Backend) {
    let Some(event) = event_21000() else { return };
    let (model, plain) = (trackml::detector(), settings(|s| s.pt_min = 0.72));
    let seeds = seeds_of(&event.hits(), &model, &plain, backend);
    println!("{:?} {:?}", event.score(seeds.iter()), seeds.counters);
    event.check_quality(&seeds);

    let factory = factory(model.clone(), backend);
    let input = OffloadBuffer::triplet_job(&event.hits(), plain.clone()).unwrap();
    for code in [JobCode::MAKE_SEEDS, JobCode::FIND_SEEDS] {
        assert_same(
            work(&factory, code, &input).run().unwrap().seeds().unwrap(),
            &seeds,
        );
    }

    let confirmed = seeds_of(
        &event.hits(),
        &model,
        &settings(|s| s.second_confirmation = true),
        backend,
    );
    let without_widths = seeds_of(&event.pixels.hits(), &model, &plain, backend);
    let [confirmed, plain, without_widths] =
        [confirmed, seeds, without_widths].map(|seeds| event.score(seeds.iter()));
    println!("confirmed twice {confirmed:?}\nwithout widths {without_widths:?}");
    assert!(
        confirmed.fake_seeds < plain.fake_seeds && plain.fake_seeds < without_widths.fake_seeds
    );
}

fn a_thinned_event_matches_the_reference(backend: Backend) {
    let Some(event) = PublicEvent::read(1, "truth") else {
        return;
    };
    let (hits, model) = (event.hits(), trackml::detector());
    for settings in [TripletSettings::default(), settings(|s| s.pt_min = 0.3)] {
        reference::check(&hits, &model, settings, backend);
    }
}

#[test]
fn estimated_layers_seed_event_21000_as_well() {
    let Some(event) = event_21000() else { return };
    let model = DetectorModel::estimate(&event.hits()).unwrap();
    event.check_quality(&seeds_of(
        &event.hits(),
        &model,
        &TripletSettings::default(),
        Backend::Cpu,
    ));
}

#[test]
fn the_seeds_of_acts_get_their_known_score() {
    let Some(event) = event_21000() else { return };
    assert_eq!(
        (event.hits().id.len(), event.pixels.left_out()),
        (66_114, 59_462)
    );
    assert_eq!(trackml::detector().mismatch(&event.hits()).unwrap(), None);
    let table = Table::read(data_file("itk/event000021000-acts-gbts-seeds.csv.gz").unwrap());
    let ids = |list: &String| Vec::from_iter(list.split(' ').map(|id| id.parse::<u64>().unwrap()));
    let score = event.score(table.column("hit_ids").iter().map(ids));
    assert_eq!(
        (score.seeds, score.targets, score.long_targets),
        (2593, 1199, 1098)
    );
    let rates = [
        score.efficiency(),
        score.long_efficiency(),
        score.fake_rate(),
        score.duplicate_rate(),
    ];
    assert_eq!(
        rates.map(|rate| format!("{:.1}", 100.0 * rate.unwrap())),
        ["91.5", "99.9", "1.5", "19.4"]
    );
}

#[test]
fn the_preset_is_the_table_of_layers() {
    let Some(table) = data_file("itk/trackml-layers.csv").map(Table::read) else {
        return;
    };
    let (id, kind) = (table.column("layer"), table.column::<String>("type"));
    let [reference, min, max] = ["ref", "min", "max"].map(|name| table.column(name));
    assert_eq!(
        trackml::detector(),
        DetectorModel::from_columns(&id, &kind, &reference, &min, &max).unwrap()
    );
    let is_pixel = Vec::from_iter(
        table
            .column::<String>("technology")
            .iter()
            .map(|name| name == "pixel"),
    );
    assert_eq!(
        Vec::from_iter(id.into_iter().map(trackml::is_pixel)),
        is_pixel
    );
}

#[test]
fn a_width_is_the_span_of_the_cells_in_any_order() {
    let hits = Hits::new(&[7, 3], &[], &[], &[], &[]);
    let widths =
        |cell_hit: &[u64]| trackml::cluster_widths(&hits, cell_hit, &[12, 5, 900, 9, 10], 0.5);
    assert_eq!(widths(&[7, 3, 99, 7, 7]).unwrap(), [2.0, 0.5]);
    check(
        widths(&[7; 5]).unwrap_err(),
        InputTable::Hits,
        Some(1),
        "hit 3 has no cells",
    );
    check(
        widths(&[7]).unwrap_err(),
        InputTable::Cells,
        None,
        "column ch1",
    );
}

#[test]
fn layer_ids_cannot_collide() {
    assert_eq!(
        trackml::layer_ids(&[8, 13], &[2, 14]).unwrap(),
        [8002, 13_014]
    );
    check(
        trackml::layer_ids(&[8, 7], &[2, 1002]).unwrap_err(),
        InputTable::Hits,
        Some(1),
        "layer_id 1002",
    );
}
