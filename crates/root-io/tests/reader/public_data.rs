//! Real files of ROOT 6.26 to 6.40, against what ROOT and uproot read from them.

use root_io::File;
use test_support::{Table, data_file};

use crate::objects::graph;
use crate::rows;

fn public(name: &str) -> Option<File> {
    Some(File::open(data_file(format!("splines/{name}.root"))?).unwrap())
}

#[test]
fn vectors_in_every_codec() {
    let row = |id: i32| {
        (0..7)
            .map(|j| 1.0 + f64::from((j - 3) * (id % 16)) / 64.0)
            .collect()
    };
    let fixed: Vec<Vec<f64>> = (0..500).map(row).collect();
    let mut jagged = fixed.clone();
    jagged.iter_mut().step_by(3).for_each(Vec::clear);
    for name in [
        "zlib_root632",
        "lzma_root632",
        "lz4_root632",
        "zstd_root632",
        "zlib_root640",
    ] {
        let Some(file) = public(&format!("reference/vectors_{name}")) else {
            return;
        };
        let tree = file.tree("events").unwrap();
        assert!(rows::<i32>(&tree, "id").concat().into_iter().eq(0..500));
        assert_eq!(rows::<f64>(&tree, "fixed_f32"), fixed);
        assert_eq!(rows::<f64>(&tree, "vec_f32"), jagged);
        assert_eq!(rows::<f64>(&tree, "vec_f64"), jagged);
    }
}

#[test]
fn the_graphs_of_the_mach3_tutorial() {
    let Some(file) = public("tutorial/SplineFile") else {
        return;
    };
    let tree = file.tree("sample_sum").unwrap();
    let mut found = Vec::new();
    for dial in 0..4 {
        let entries = tree
            .branch(&format!("Spline_{dial}"))
            .unwrap()
            .bytes(..)
            .unwrap();
        for (event, bytes) in entries.iter().enumerate() {
            let [x, y] = graph(bytes).unwrap();
            if x.len() > 1 {
                found.extend(x.into_iter().zip(y).map(|point| ((event, dial), point)));
            }
        }
    }
    found.sort_by_key(|&(response, _)| response);

    let knots = Table::read(data_file("splines/reference/tutorial_knots.csv").unwrap());
    let responses = knots.column("event").into_iter().zip(knots.column("dial"));
    let points = knots.column("x").into_iter().zip(knots.column("y"));
    assert!(responses.zip(points).eq(found));
}

/// The figures are uproot's, and the sums run in entry order in `f64`.
#[test]
fn counts_and_sums_of_branches() {
    for (name, tree, branch, count, sum) in [
        (
            "tutorial/NuWro_numu_x_numu_FlatTree_Beam",
            "FlatTree_VARS",
            "Enu_true",
            49996,
            92072.9639859125,
        ),
        (
            "tutorial/NuWro_FlatTree_ND_CC0pi",
            "FlatTree_VARS",
            "Mode",
            18616,
            34773.0,
        ),
        (
            "reference/monolith_tutorial_root632",
            "SplineTree",
            "coeff_many",
            225196,
            72609.85103347136,
        ),
        (
            "reference/monolith_tutorial_root640",
            "SplineTree",
            "nKnots_arr",
            8847,
            248194457.0,
        ),
        (
            "reference/monolith_tutorial_root640",
            "SplineTree",
            "paramNo_arr",
            8847,
            5798.0,
        ),
        (
            "reference/monolith_tutorial_root640",
            "FastSplineInfoTree",
            "xPts",
            18,
            20.29800070077181,
        ),
    ] {
        let Some(file) = public(name) else { return };
        let values = rows::<f64>(&file.tree(tree).unwrap(), branch).concat();
        assert_eq!(
            (values.len(), values.iter().sum::<f64>()),
            (count, sum),
            "{name} {branch}"
        );
    }
}

#[test]
fn keys_of_binned_splines() {
    let Some(file) = public("tutorial/BinnedSplinesTutorialInputs2D") else {
        return;
    };
    assert_eq!(file.key("dev_tmp.0.0").unwrap().class(), "TH3F");
    let splines = file.keys().iter().filter(|key| key.class() == "TSpline3");
    assert_eq!(splines.clone().count(), 250);
    for key in splines {
        let bytes = file.read(key).unwrap();
        let mut base = root_io::Cursor::new(&bytes)
            .block()
            .unwrap()
            .block()
            .unwrap();
        for _base_class in 0..4 {
            base.block().unwrap();
        }
        assert_eq!(base.numbers::<f64>(3).unwrap()[1..], [0.0, 2.0]); // the first and last knot
        assert_eq!(base.count().unwrap(), 3);
    }
}
