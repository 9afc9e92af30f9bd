use std::fs;
use std::path::Path;

use hep_tables::{Reader, Renames, Schema, Values, Writer};

fn write(path: &Path, columns: &[(&str, Values)]) {
    let mut writer = Writer::create(Some(path)).unwrap();
    writer.write(columns).unwrap();
    writer.commit().unwrap();
}

#[test]
fn floats_read_back_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("floats.csv.gz");
    let floats = (0..u32::MAX)
        .step_by(7919)
        .map(f32::from_bits)
        .chain([-0.0, f32::MAX]);
    let floats: Vec<_> = floats.filter(|x| x.is_finite()).collect();
    write(&path, &[("x", floats[..].into())]);
    let rows = Reader::open(&path, &Schema::new(["x"]), &Renames::default())
        .unwrap()
        .read_all()
        .unwrap();
    let bits = |values: Vec<f32>| values.into_iter().map(f32::to_bits);
    assert!(bits(rows.column("x").unwrap()).eq(bits(floats)));
}

#[test]
fn lists_are_blank_separated_and_text_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("table.csv");
    let names = ["=1+1", "a,\"b\""].map(str::to_owned).to_vec();
    write(
        &path,
        &[
            ("@name", names.into()),
            ("n", vec![-1, 2].into()),
            ("ids", Values::lists([vec![1u8, 2], vec![]])),
        ],
    );
    assert_eq!(
        fs::read_to_string(path).unwrap(),
        "'@name,n,ids\n'=1+1,-1,1 2\n\"a,\"\"b\"\"\",2,\n"
    );
}

#[test]
fn an_abandoned_table_leaves_the_old_one_and_no_litter() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("table.csv");
    fs::write(&path, "old").unwrap();
    Writer::create(Some(&path))
        .unwrap()
        .write(&[("x", vec![1; 100_000].into())])
        .unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn output_has_ordinary_permissions_and_follows_a_link() {
    let folder = tempfile::tempdir().unwrap();
    let [ordinary, ours, link] =
        ["ordinary", "ours.csv", "link.csv"].map(|name| folder.path().join(name));
    fs::write(&ordinary, "").unwrap();
    write(&ours, &[("x", vec![1].into())]);
    assert_eq!(
        fs::metadata(&ours).unwrap().permissions(),
        fs::metadata(ordinary).unwrap().permissions()
    );
    std::os::unix::fs::symlink(&ours, &link).unwrap();
    write(&link, &[("x", vec![2].into())]);
    assert_eq!(fs::read_to_string(ours).unwrap(), "x\n2\n");
}

#[test]
fn an_unknown_format_or_folder_is_refused_at_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |name| {
        Writer::create(Some(&folder.path().join(name)))
            .err()
            .unwrap()
            .to_string()
    };
    assert!(refusal("table.xlsx").ends_with("not .xlsx"));
    assert!(refusal("missing/table.csv").contains("missing/table.csv: No such file"));
}
