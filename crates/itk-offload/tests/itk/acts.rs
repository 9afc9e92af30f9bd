//! ACTS's ids and its hit map. The command's tests read files that ACTS wrote.

use itk_offload::{Hits, InputTable, Particles, Truth, acts, score_targets};

#[test]
fn ids_are_unpacked_and_packed_as_acts_does() {
    // Volume 7, layer 8, module 73; and volume 13, layer 2, with every other field full.
    let ids = [504_403_708_021_331_200, 0x0dff_002f_ffff_ffff];
    assert_eq!(acts::layer_ids(&ids).unwrap(), [7008, 13_002]);
    assert_eq!(
        acts::layer_ids(&[0, 1000 << 36]).unwrap_err().row(),
        Some(1)
    );

    let pack = |parts: [u64; 5]| {
        acts::particle_ids(
            parts.each_ref().map(std::slice::from_ref),
            InputTable::Particles,
        )
    };
    assert_eq!(pack([1, 0, 1, 0, 0]).unwrap(), [4_503_599_644_147_712]);
    assert_eq!(pack([0xabc, 1, 2, 3, 4]).unwrap(), [0xabc0_0100_0203_0004]);
    let message = pack([1, 0, 65_536, 0, 0]).unwrap_err().to_string();
    assert!(message.contains("particle_id_part is 65536"), "{message}");
}

#[test]
fn a_merged_cluster_belongs_to_each_of_its_particles() {
    let sim_hits = [7, 7, 7, 8, 8, 8, 7];
    // Measurement 0 merges both particles, and measurement 1 two hits of the same one.
    let measurement_id = [0, 0, 1, 1, 2, 3, 4];
    let particle_id = acts::follow_hit_map(&[0, 3, 1, 6, 2, 4, 5], &sim_hits).unwrap();
    assert_eq!(particle_id, [7, 8, 7, 7, 7, 8, 8]);
    assert_eq!(
        acts::follow_hit_map(&[0, 7], &sim_hits).unwrap_err().row(),
        Some(1)
    );

    let hits = Hits::new(&[0, 1, 2, 3, 4], &[], &[], &[], &[1, 2, 3, 2, 3]);
    let particles = Particles::new(&[7, 8], [&[0.0; 2]; 3], [&[3.0; 2], &[4.0; 2], &[0.0; 2]]);
    let seeds = [[0, 3, 4], [0, 1, 3]];
    let truth = Truth::shared(&measurement_id, &particle_id);
    let (score, targets) = score_targets(seeds, &hits, &truth, &particles).unwrap();
    assert_eq!(
        (score.targets, score.matched_targets, score.fake_seeds),
        (2, 1, 1)
    );
    let found = targets
        .iter()
        .map(|target| (target.particle_id, target.pt, target.is_matched));
    assert_eq!(found.collect::<Vec<_>>(), [(7, 5.0, false), (8, 5.0, true)]);
}
