//! The simulator, against the closed forms of a helix and of multiple scattering.

use std::collections::HashMap;

use itk_offload::simulate::{self, Event, Simulation};

fn event(mut simulation: Simulation, change: impl FnOnce(&mut Simulation)) -> Event {
    change(&mut simulation);
    simulation.event(3).unwrap()
}

/// For each hit of a particle: its layer, and how far it is from the particle's unscattered helix,
/// across the circle and in z.
fn residuals(event: &Event) -> Vec<(u32, f64, f64)> {
    let rows: HashMap<_, _> = event.particle_id.iter().zip(0..).collect();
    let residual = |hit: usize| {
        let row: usize = *rows.get(&event.hit_particle_id[hit])?;
        let [vx, vy, vz] = event.vertex.each_ref().map(|column| f64::from(column[row]));
        let [px, py, pz] = event
            .momentum
            .each_ref()
            .map(|column| f64::from(column[row]));
        let [x, y, z] = [&event.x, &event.y, &event.z].map(|column| f64::from(column[hit]));
        // In a field along +z, a positive particle turns clockwise.
        let per_gev = f64::from(event.charge[row]) / (0.299_97e-3 * 2.0);
        let (pt, centre) = (px.hypot(py), (vx + py * per_gev, vy - px * per_gev));
        let radius = pt * per_gev.abs();
        let arc = 2.0 * radius * ((x - vx).hypot(y - vy) / (2.0 * radius)).asin();
        let across = (x - centre.0).hypot(y - centre.1) - radius;
        Some((event.layer[hit], across, z - vz - arc * pz / pt))
    };
    (0..event.hit_id.len()).filter_map(residual).collect()
}

#[test]
fn without_material_hits_lie_on_helices_and_on_their_layers() {
    let event = event(Simulation::default(), |simulation| {
        (simulation.material, simulation.pt_range) = (0.0, [0.15, 20.0]);
    });
    let residuals = residuals(&event);
    assert!(residuals.len() > 10_000);
    for (layer, across, along) in residuals {
        // On a ring the radius is smeared, which moves the helix's z by up to sinh 4 times as much.
        let limit = if layer / 10_000 == 8 { 0.05 } else { 2.0 };
        assert!(
            across.abs() < 0.05 && along.abs() < limit,
            "{layer}: {across}, {along}"
        );
    }
    assert_eq!(simulate::detector().mismatch(&event.hits()).unwrap(), None);
}

/// At 1 GeV, 1 % of a radiation length turns a pion by 1.13 mrad, which is 74 µm at the next barrel.
#[test]
fn scattering_has_highlands_width() {
    let event = event(Simulation::muon(), |simulation| {
        (simulation.tracks, simulation.pt_range, simulation.eta_range) = (4000, [1.0; 2], [0.0; 2]);
    });
    let second: Vec<_> = residuals(&event)
        .into_iter()
        .filter(|hit| hit.0 == 81_000)
        .collect();
    let variance = |pick: fn(&(u32, f64, f64)) -> f64| {
        second.iter().map(|hit| pick(hit).powi(2)).sum::<f64>() / second.len() as f64
    };
    for width in [variance(|hit| hit.1).sqrt(), variance(|hit| hit.2).sqrt()] {
        assert!((width / 0.0742 - 1.0).abs() < 0.04, "{width}");
    }
}

#[test]
fn the_presets_range_from_one_muon_to_a_full_event() {
    let muon = event(Simulation::muon(), |_| {});
    assert_eq!(muon.layer, [80_000, 81_000, 82_000, 83_000, 84_000]);
    assert!(
        event(Simulation::muon(), |simulation| simulation.hit_efficiency =
            0.0)
        .layer
        .is_empty()
    );

    let full = event(Simulation::with_hits(200_000), |_| {});
    assert!(
        full.hit_id.len().abs_diff(200_000) < 4000,
        "{}",
        full.hit_id.len()
    );

    let jet = event(Simulation::jet(500), |simulation| {
        simulation.phi_range = [0.0; 2]
    });
    assert_eq!((jet.particle_id.len(), jet.hit_id.len()), (500, 2500));
    let [px, py, pz] = &jet.momentum;
    let direction = |i: usize| ((pz[i] / px[i].hypot(py[i])).asinh(), py[i].atan2(px[i]));
    let apart = |(a, b): ((f32, f32), (f32, f32))| (a.0 - b.0).hypot(a.1 - b.1);
    let pairs = (0..500).flat_map(|i| (0..i).map(move |j| (direction(i), direction(j))));
    assert!((0.09..=0.1).contains(&pairs.map(apart).fold(0.0, f32::max)));
    assert!(jet.vertex[2].iter().all(|&z| z == jet.vertex[2][0]));
}

#[test]
fn an_event_does_not_depend_on_the_number_of_threads() {
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.unwrap()
            .install(|| event(Simulation::default(), |simulation| simulation.jets = 2))
    });
    assert!(one == three);
}

#[test]
fn too_many_tracks_in_jets_are_refused() {
    let mut simulation = Simulation::jet(usize::MAX);
    simulation.jets = 2;
    let message = simulation.event(0).unwrap_err().to_string();
    assert!(message.contains("jet_tracks"), "{message}");
}
