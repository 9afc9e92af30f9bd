//! The definitions of the score, on an event small enough to count.

use itk_offload::{Error, Hits, InputTable, Particles, Score, Truth, score};

use crate::input::check;

/// Neighbouring ids that a double cannot tell apart.
const FIRST: u64 = 1 << 60;

/// Particle k has the hits 10k, 10k + 1, … on these layers. The truth calls 70 to 72 noise, and
/// lacks 80.
const LAYERS: [&[u32]; 9] = [
    &[1, 2, 3, 4],
    &[1, 2, 3],
    &[1, 1, 2, 2],
    &[1, 2, 3, 4],
    &[1, 2, 3, 4],
    &[1, 2, 3, 4],
    &[1, 2, 3, 4],
    &[1, 2, 3],
    &[1],
];

/// Particle 3 is soft, 4 is forward, and 5 and 6 are displaced in r and in z.
fn score_of(seeds: &[&[u64]]) -> Result<Score, Error> {
    let hits = (0..)
        .zip(LAYERS)
        .flat_map(|(k, layers)| (10 * k..).zip(layers.iter().copied()));
    let (id, layer): (Vec<u64>, Vec<u32>) = hits.unzip();
    let known = &id[..id.len() - 1];
    let owner: Vec<_> = known
        .iter()
        .map(|&hit| if hit < 70 { FIRST + hit / 10 } else { 0 })
        .collect();
    let particle_id = Vec::from_iter(FIRST..FIRST + 7);
    let one = |k: usize, value: f32, rest: f32| -> [f32; 7] {
        std::array::from_fn(|i| if i == k { value } else { rest })
    };
    let (vx, vz, px, pz) = (
        one(5, 2.0, 0.0),
        one(6, -150.0, 0.0),
        one(3, 0.99, 1.0),
        one(4, -28.0, 27.0),
    );
    let particles = Particles::new(&particle_id, [&vx, &[0.0; 7], &vz], [&px, &[0.0; 7], &pz]);
    score(
        seeds,
        &Hits::new(&id, &[], &[], &[], &layer),
        &Truth::new(known, &owner),
        &particles,
    )
}

#[test]
fn targets_are_hard_prompt_and_on_three_layers() {
    let score = score_of(&[]).unwrap();
    assert_eq!(
        (score.targets, score.long_targets, score.hits_without_truth),
        (2, 1, 1)
    );
    assert_eq!(
        (
            score.efficiency(),
            score.fake_rate(),
            score.duplicate_rate()
        ),
        (Some(0.0), None, None)
    );
}

#[test]
fn a_match_needs_three_hits_and_three_quarters() {
    let cases: [(&[u64], bool); 7] = [
        (&[0, 1, 2], true),
        (&[0, 1, 2, 10], true),
        (&[30, 31, 32], true),
        (&[0, 1], false),
        (&[0, 1, 10], false),
        (&[0, 1, 2, 10, 80], false),
        (&[70, 71, 72], false),
    ];
    for (seed, matches) in cases {
        assert_eq!(
            score_of(&[seed]).unwrap().fake_seeds,
            u64::from(!matches),
            "{seed:?}"
        );
    }
}

#[test]
fn rates_follow_from_the_counts_of_all_events() {
    let mut score = score_of(&[&[0, 1, 2], &[1, 2, 3], &[30, 31, 32], &[0, 11, 22]]).unwrap();
    let rates = |s: Score| {
        [
            s.efficiency(),
            s.long_efficiency(),
            s.fake_rate(),
            s.duplicate_rate(),
        ]
    };
    assert_eq!(rates(score), [0.5, 1.0, 0.25, 0.25].map(Some));
    score += score_of(&[&[10, 11, 12]]).unwrap();
    assert_eq!(rates(score), [0.5, 0.5, 0.2, 0.2].map(Some));
    assert_eq!(rates(Score::default()), [None; 4]);
}

#[test]
fn a_bad_seed_is_named() {
    check(
        score_of(&[&[0, 1, 2], &[0, 1, 99]]).unwrap_err(),
        InputTable::Seeds,
        Some(1),
        "hit 99",
    );
    check(
        score_of(&[&[0, 1, 1]]).unwrap_err(),
        InputTable::Seeds,
        Some(0),
        "hit 1 twice",
    );
}
