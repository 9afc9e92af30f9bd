//! Bad input is refused with its place and cause.

use itk_offload::simulate::{self, Event, Simulation};
use itk_offload::{
    Backend, DetectorModel, Error, InputTable, LayerKind, OffloadBuffer, Selection, TripletSeeder,
    TripletSettings,
};

use crate::{settings, simulated};

#[track_caller]
pub fn check(error: Error, table: InputTable, row: Option<usize>, words: &str) {
    assert_eq!((error.table(), error.row()), (Some(table), row), "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

fn seeder() -> TripletSeeder {
    TripletSeeder::new(
        &simulate::detector(),
        TripletSettings::default(),
        Backend::Cpu,
    )
    .unwrap()
}

#[test]
fn a_bad_hit_is_named_by_its_row_in_the_whole_table() {
    type Damage = fn(&mut Event);
    let cases: [(Damage, &str); 7] = [
        (|event| event.x[40] = f32::NAN, "hit 41 has x = NaN"),
        (|event| event.y[40] = f32::INFINITY, "hit 41 has y = inf"),
        (|event| event.z[40] = -1e6, "hit 41 has z = -1000000"),
        (|event| event.width[40] = -1.0, "hit 41 has width = -1"),
        (
            |event| (event.x[40], event.y[40]) = (0.0, 0.0),
            "on the beam line",
        ),
        (|event| event.hit_id[40] = 40, "hit id 40 occurs twice"),
        (|event| event.layer[40] = 5, "hit 41 is on layer 5"),
    ];
    let (good, mut seeder) = (simulated(50, 1, |_| {}), seeder());
    let expected = seeder.run(&good.hits()).unwrap();
    for (damage, words) in cases {
        let mut event = good.clone();
        damage(&mut event);
        let selection = Selection::new(&event.hits(), |layer| layer != event.layer[0]).unwrap();
        assert!(selection.left_out() > 0);
        for hits in [event.hits(), selection.hits()] {
            check(
                seeder.run(&hits).unwrap_err(),
                InputTable::Hits,
                Some(40),
                words,
            );
        }
        assert_eq!(seeder.run(&good.hits()).unwrap(), expected);
    }
}

#[test]
fn columns_must_have_one_length() {
    let mut event = simulated(5, 1, |_| {});
    event.width.pop();
    let hits = event.hits();
    let errors = [
        seeder().run(&hits).unwrap_err(),
        Selection::new(&hits, |_| true).unwrap_err(),
        DetectorModel::estimate(&hits).unwrap_err(),
    ];
    for error in errors {
        check(error, InputTable::Hits, None, "column width");
    }
}

#[test]
fn a_layer_for_each_hit_is_refused() {
    let mut event = simulated(1000, 1, |_| {});
    event.layer = (0..event.x.len() as u32).collect();
    check(
        seeder().run(&event.hits()).unwrap_err(),
        InputTable::Hits,
        None,
        "more than 4096 layers",
    );
}

#[test]
fn a_bad_setting_is_named() {
    let cases = [
        (
            settings(|s| s.pt_min = 720.0),
            "pt_min is 720.0, but must be from 0.01 to 100 GeV",
        ),
        (settings(|s| s.b_field = 0.0), "b_field is 0.0"),
        (settings(|s| s.d0_max = f32::NAN), "d0_max is NaN"),
        (settings(|s| s.z_min = 200.0), "at most z_max"),
        (settings(|s| s.phi_slices = 0), "phi_slices is 0"),
        (
            settings(|s| s.seeds_per_middle = 33),
            "seeds_per_middle is 33",
        ),
        (settings(|s| s.phi_range = Some([0.0, 90.0])), "in radians"),
    ];
    for (settings, words) in cases {
        let errors = [
            TripletSeeder::new(&simulate::detector(), settings.clone(), Backend::Cpu).unwrap_err(),
            OffloadBuffer::triplet_job(&Event::default().hits(), settings).unwrap_err(),
        ];
        assert!(
            errors.iter().all(|error| error.to_string().contains(words)),
            "{errors:?}"
        );
    }
    let mut simulation = Simulation::default();
    simulation.pt_range = [2.0, 1.0];
    assert!(
        simulation
            .event(0)
            .unwrap_err()
            .to_string()
            .contains("pt_range")
    );
}

#[test]
fn stored_settings_may_be_partial_but_not_misspelt() {
    let read = serde_json::from_str::<TripletSettings>;
    assert_eq!(
        read(r#"{"pt_min": 1.5}"#).unwrap(),
        settings(|s| s.pt_min = 1.5)
    );
    assert!(read(r#"{"ptmin": 1.5}"#).is_err());
}

#[test]
fn a_layer_table_is_checked_row_by_row() {
    let table = |id, kind, reference, min| {
        DetectorModel::from_columns(
            &[9, id],
            &["0", kind],
            &[30.0, reference],
            &[-400.0, min],
            &[400.0, 180.0],
        )
    };
    for kind in ["endcap", " EndCap ", "end-cap", "disc", "-2"] {
        let model = table(1, kind, 600.0, 30.0).unwrap();
        let kinds: Vec<_> = model
            .layers()
            .iter()
            .map(|layer| (layer.id, layer.kind))
            .collect();
        assert_eq!(kinds, [(1, LayerKind::Endcap), (9, LayerKind::Barrel)]);
    }
    for (result, words) in [
        (table(9, "endcap", 600.0, 30.0), "layer id 9 occurs twice"),
        (table(1, "cone", 600.0, 30.0), "type \"cone\""),
        (table(1, "endcap", f32::NAN, 30.0), "ref = NaN"),
        (
            table(1, "endcap", 600.0, 200.0),
            "min = 200 above max = 180",
        ),
        (table(1, "endcap", 600.0, -1.0), "cannot be negative"),
        (table(1, "barrel", 0.0, 30.0), "must be positive"),
    ] {
        check(result.unwrap_err(), InputTable::Layers, Some(1), words);
    }
}

#[test]
fn layers_are_estimated_from_their_hits() {
    let estimate = DetectorModel::estimate(&simulated(2000, 1, |_| {}).hits()).unwrap();
    let truth = simulate::detector();
    assert_eq!(estimate.layers().len(), truth.layers().len());
    for (found, layer) in estimate.layers().iter().zip(truth.layers()) {
        assert_eq!((found.id, found.kind), (layer.id, layer.kind));
        assert!(
            (found.reference - layer.reference).abs() < 0.01,
            "{found:?}"
        );
    }
}

#[test]
fn hits_far_from_their_layers_give_a_warning() {
    let (mut event, model) = (simulated(50, 1, |_| {}), simulate::detector());
    assert_eq!(model.mismatch(&event.hits()).unwrap(), None);
    let in_barrel = event
        .layer
        .iter()
        .position(|&layer| layer == 80_000)
        .unwrap();
    event.z[0] /= 10.0;
    event.z[in_barrel] = 266.0;
    let warning = model.mismatch(&event.hits()).unwrap().unwrap();
    assert!(
        warning.starts_with("2 of ") && warning.contains("hit 1 is"),
        "{warning}"
    );
}
