//! The outputs of the paper's code, standalone CLUE, CLUEstering and CMSSW.

use std::collections::HashMap;

use hgcal_layerclusters::{
    Backend, Clusters, Kernel, Labels, NOISE, NoiseModel, Settings, TileDensity,
};
use test_support::{Table, data_file, on_each_backend};

use crate::common::*;

on_each_backend!(
    large_set_of_the_paper,
    large_set_of_standalone_clue,
    large_set_of_cluestering,
    cluestering_large,
    cluestering_periodic,
    cluestering_kernels,
    scintillator,
    silicon_small,
    silicon_large,
    silicon_large_unrounded
);

/// Upstream sums w·x in `f32`, at up to 285 cm.
const POSITION_TOLERANCE_CM: f32 = 5e-4;

fn table(name: &str) -> Option<Table> {
    data_file(format!("hgcal/{name}.csv.gz")).map(Table::read)
}

fn without_mode(name: &str) -> &str {
    name.split_once('.').map_or(name, |(input, _)| input)
}

fn clue_input(name: &str) -> Option<Event> {
    let path = data_file(format!("hgcal/clue/input/{name}.csv.gz"))?;
    Some(Event::from_table(&Table::read_headless(
        path,
        &["x", "y", "layer", "weight"],
    )))
}

fn generic(dc: f32, d_outlier: f32, ds: f32, rho_c: f32) -> Settings {
    settings(|settings| {
        settings.density_radius = dc;
        (settings.seed_distance, settings.outlier_distance) = (Some(ds), Some(d_outlier));
        (settings.kappa, settings.inclusive) = (rho_c, true);
    })
}

fn flags(table: &Table, column: &str) -> Vec<bool> {
    table
        .column::<u8>(column)
        .iter()
        .map(|&flag| flag == 1)
        .collect()
}

fn assert_clue_labels(name: &str, found: &Labels, expected: &Table) {
    assert_bits(&format!("{name}: rho"), &found.rho, &expected.column("rho"));
    assert_equal(
        &format!("{name}: is_seed"),
        &found.is_seed,
        &flags(expected, "isSeed"),
    );
    assert_equal(
        &format!("{name}: cluster"),
        &found.cluster,
        &expected.column("clusterId"),
    );
}

fn assert_clusters(found: &Clusters, expected: &Table) {
    assert_equal("cluster", &found.label, &expected.column("cluster"));
    assert_equal("layer", &found.layer, &expected.column("layer"));
    assert_equal(
        "seed_detid",
        &found.seed_detid,
        &expected.column("seed_detid"),
    );
    assert_equal("cells", &found.cells, &expected.column("cells"));
    assert_bits("z", &found.z, &expected.column("z"));
    for (name, found) in [("x", &found.x), ("y", &found.y)] {
        assert_rows(name, found, &expected.column(name), |a, b| {
            (a - b).abs() <= POSITION_TOLERANCE_CM
        });
    }
    assert_eq!(found.times.is_some(), expected.has("time"));
    if let Some(times) = &found.times {
        for (name, found) in [("time", &times.time), ("time_error", &times.time_error)] {
            assert_rows(name, found, &expected.column(name), |a, b| {
                (a - b).abs() <= 1e-5
            });
        }
    }
    if expected.has("fallback") {
        let weights = &found.sums.as_ref().unwrap().weight;
        let fell_back: Vec<_> = weights.iter().map(|&weight| weight == 0.0).collect();
        assert_equal("fallback", &fell_back, &flags(expected, "fallback"));
    }
}

fn large_set_of_the_paper(backend: Backend) {
    let Some(folder) = data_file("hgcal/clue/paper_output") else {
        return;
    };
    let files: Vec<_> = folder.read_dir().unwrap().map(Result::unwrap).collect();
    assert_eq!(files.len(), 18);
    for file in files {
        let name = file.file_name().into_string().unwrap();
        let parts: Vec<_> = name.trim_end_matches(".csv.gz").rsplitn(5, '_').collect();
        let [rho_c, ds, d_outlier, dc] = [0, 1, 2, 3].map(|part| parts[part].parse().unwrap());
        let mut settings = generic(dc, d_outlier, ds, rho_c);
        settings.neighbour_factor = 1.0;
        let found = run(&clue_input(parts[4]).unwrap().hits(), &settings, backend).labels;
        let expected = Table::read(file.path());
        assert_clue_labels(&name, &found, &expected);
        // The files have six digits.
        let close = |a: &f32, b: &f32| {
            if a.is_finite() {
                (a - b).abs() <= 1e-5 * b
            } else {
                *b > ds.max(d_outlier)
            }
        };
        assert_rows(
            &name,
            &found.links.unwrap().delta,
            &expected.column("delta"),
            close,
        );
    }
}

fn large_set_of_standalone_clue(backend: Backend) {
    for name in ["toyDetector_1000", "toyDetector_5000", "toyDetector_10000"] {
        let Some(event) = clue_input(name) else {
            return;
        };
        let found = check(&event.hits(), &generic(3.0, 6.0, 3.0, 4.0), backend);
        assert_clue_labels(
            name,
            &found.labels,
            &table(&format!("clue/rerun/{name}.hits")).unwrap(),
        );
        let expected = table(&format!("clue/rerun/{name}.clusters")).unwrap();
        assert_clusters(&found.clusters, &expected);
        assert_bits("energy", &found.clusters.energy, &expected.column("energy"));
    }
}

fn large_set_of_cluestering(backend: Backend) {
    for (name, settings) in [
        ("toyDetector_1000", generic(4.0, 4.0, 4.0, 2.5)),
        ("sissa_1000", generic(20.0, 20.0, 20.0, 10.0)),
        ("sissa_4000", generic(20.0, 20.0, 20.0, 10.0)),
        ("aniso_1000", generic(28.0, 28.0, 28.0, 5.0)),
        ("moons", generic(78.0, 90.0, 100.0, 80.0)),
        ("data_1024", generic(1.5, 1.5, 1.5, 10.0)),
    ] {
        compare_with_cluestering(name, &settings, 0.0, backend);
    }
}

fn cluestering_large(backend: Backend) {
    compare_with_cluestering("data_32768", &generic(1.5, 1.5, 1.5, 10.0), 0.0, backend);
}

fn cluestering_periodic(backend: Backend) {
    let mut settings = generic(0.2, 0.2, 0.2, 5.0);
    settings.y_period = Some(std::f32::consts::TAU);
    compare_with_cluestering("opposite_angles", &settings, 0.0, backend);
}

fn cluestering_kernels(backend: Backend) {
    let mut settings = generic(4.0, 4.0, 4.0, 2.5);
    (
        settings.neighbour_factor,
        settings.kernel_sigma,
        settings.kernel_rate,
    ) = (1.0, 2.0, 0.5);
    for (name, kernel) in [
        ("toyDetector_1000.gauss", Kernel::Gaussian),
        ("toyDetector_1000.exp", Kernel::Exponential),
    ] {
        settings.kernel = kernel;
        compare_with_cluestering(name, &settings, 4.0 * f32::EPSILON, backend);
    }
}

/// `tolerance` is the relative one on densities.
fn compare_with_cluestering(name: &str, settings: &Settings, tolerance: f32, backend: Backend) {
    let Some(input) = table(&format!("cluestering/input/{}", without_mode(name))) else {
        return;
    };
    let found = run(&Event::from_table(&input).hits(), settings, backend).labels;
    let expected = table(&format!("cluestering/rerun/{name}")).unwrap();
    assert_rows(name, &found.rho, &expected.column("rho"), |a, b| {
        (a - b).abs() <= tolerance * b
    });
    assert_equal(name, &found.is_seed, &flags(&expected, "is_seed"));
    // CLUEstering numbers its clusters in another order.
    let theirs: Vec<i32> = expected.column("cluster_ids");
    let seeds = (0..theirs.len()).filter(|&row| found.is_seed[row]);
    let mut ours: HashMap<_, _> = seeds.map(|row| (theirs[row], found.cluster[row])).collect();
    ours.insert(NOISE, NOISE);
    let renumbered: Vec<_> = theirs.iter().map(|label| ours[label]).collect();
    assert_equal(name, &found.cluster, &renumbered);
    // It gives no nearest higher hit for seeds and outliers.
    let nearest_higher = found.links.unwrap().nearest_higher;
    assert_rows(
        name,
        &nearest_higher,
        &expected.column("nh"),
        |ours, &theirs| theirs == -1 || *ours == theirs,
    );
}

/// `tolerance` is the relative one on densities and energies. `name` may end in a mode.
fn synthetic(name: &str, settings: Settings, tolerance: f32, backend: Backend) {
    let part = |part| table(&format!("synthetic/{name}.{part}"));
    let Some(hits) = table(&format!("synthetic/{}.hits", without_mode(name))) else {
        return;
    };
    let (labels, clusters) = (part("labels").unwrap(), part("clusters").unwrap());
    let event = Event::from_table(&hits);
    let close = |a: &f32, b: &f32| (a - b).abs() <= tolerance * b;

    let found = run(&event.hits(), &settings, backend);
    let (cluster, is_seed) = (labels.column("cluster"), flags(&labels, "is_seed"));
    if labels.has("rho") {
        assert_rows("rho", &found.labels.rho, &labels.column("rho"), close);
    }
    assert_equal("is_seed", &found.labels.is_seed, &is_seed);
    assert_equal("cluster", &found.labels.cluster, &cluster);
    assert_clusters(&found.clusters, &clusters);
    assert_rows(
        "energy",
        &found.clusters.energy,
        &clusters.column("energy"),
        close,
    );

    let alone = clusterer(&settings, backend).measure(&event.hits(), &cluster, Some(&is_seed));
    assert_same_clusters(&alone.unwrap(), &found.clusters);
}

fn silicon_small(backend: Backend) {
    synthetic("si_small", settings(|_| ()), 0.0, backend);
}

fn silicon_large(backend: Backend) {
    synthetic("si_large", settings(|_| ()), 0.0, backend);
}

fn silicon_large_unrounded(backend: Backend) {
    // CMSSW rounds after each term of a sum.
    synthetic(
        "si_unrounded",
        settings(|_| ()),
        4.0 * f32::EPSILON,
        backend,
    );
}

fn scintillator(backend: Backend) {
    for (name, density) in [
        ("sci_small.2x2", TileDensity::TwoByTwo),
        ("sci_small.flat", TileDensity::Flat),
    ] {
        synthetic(
            name,
            settings(|settings| settings.scintillator = density),
            0.0,
            backend,
        );
    }
}

/// The files' noise is CMSSW's formula, rounded to a multiple of a power of two.
#[test]
fn noise_model_gives_the_noise_in_the_files() {
    for name in ["si_small", "sci_small"] {
        let Some(table) = table(&format!("synthetic/{name}.hits")) else {
            return;
        };
        let event = Event::from_table(&table);
        let of_class = |class| {
            NoiseModel::default()
                .levels(&event.hits(), Some(&vec![class; table.n_rows()]))
                .unwrap()
        };
        let classes = [0, 1, 2].map(of_class);
        for (row, sigma) in event.sigma_noise.iter().flatten().enumerate() {
            let candidates = classes.each_ref().map(|levels| levels.sigma_noise[row]);
            let is_close = |level: &f32| (level - sigma).abs() <= 1.0 / 65536.0;
            assert!(
                candidates.iter().any(is_close),
                "{name}[{row}]: {sigma} is none of {candidates:?}"
            );
        }
    }
}
