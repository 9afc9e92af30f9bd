//! The pixel hits of a TrackML event in the public data. The benchmark shares this file.

use itk_offload::{Hits, Particles, Score, Seeds, Selection, Truth, score, trackml};
use test_support::{Table, data_file};

pub struct PublicEvent {
    pub pixels: Selection,
    width: Vec<f32>,
    truth: [Vec<u64>; 2],
    particle_id: Vec<u64>,
    particles: [Vec<f32>; 6],
}

impl PublicEvent {
    pub fn read(number: u32, truth_part: &str) -> Option<Self> {
        let table =
            |part| data_file(format!("itk/event{number:09}-{part}.csv.gz")).map(Table::read);
        let (hits, cells) = (table("hits")?, table("cells")?);
        let (truth, particles) = (table(truth_part)?, table("particles")?);
        let layer =
            trackml::layer_ids(&hits.column("volume_id"), &hits.column("layer_id")).unwrap();
        let (id, [x, y, z]) = (
            hits.column("hit_id"),
            ["x", "y", "z"].map(|name| hits.column(name)),
        );
        let pixels =
            Selection::new(&Hits::new(&id, &x, &y, &z, &layer), trackml::is_pixel).unwrap();
        let (cell_hit, ch1) = (cells.column("hit_id"), cells.column("ch1"));
        Some(Self {
            width: trackml::cluster_widths(&pixels.hits(), &cell_hit, &ch1, trackml::PIXEL_PITCH)
                .unwrap(),
            pixels,
            truth: ["hit_id", "particle_id"].map(|name| truth.column(name)),
            particle_id: particles.column("particle_id"),
            particles: ["vx", "vy", "vz", "px", "py", "pz"].map(|name| particles.column(name)),
        })
    }

    /// The pixel hits, with their widths.
    pub fn hits(&self) -> Hits<'_> {
        self.pixels.hits().with_widths(&self.width)
    }

    pub fn score(&self, seeds: impl IntoIterator<Item = impl AsRef<[u64]>>) -> Score {
        let [vx, vy, vz, px, py, pz] = &self.particles;
        let particles = Particles::new(&self.particle_id, [vx, vy, vz], [px, py, pz]);
        score(
            seeds,
            &self.hits(),
            &Truth::new(&self.truth[0], &self.truth[1]),
            &particles,
        )
        .unwrap()
    }

    /// At least 98 % of the long targets, with at most 3 % fakes.
    #[track_caller]
    pub fn check_quality(&self, seeds: &Seeds) {
        let score = self.score(seeds.iter());
        assert!(score.long_efficiency().unwrap() >= 0.98, "{score:?}");
        assert!(score.fake_rate().unwrap() <= 0.03, "{score:?}");
    }

    /// At least 99.5 % of the long targets, with at most 2 % fakes and 20 % duplicates.
    #[track_caller]
    pub fn check_gbts_quality(&self, seeds: &Seeds) {
        let score = self.score(seeds.iter());
        assert!(score.long_efficiency().unwrap() >= 0.995, "{score:?}");
        assert!(score.fake_rate().unwrap() <= 0.02, "{score:?}");
        assert!(score.duplicate_rate().unwrap() <= 0.2, "{score:?}");
    }
}
