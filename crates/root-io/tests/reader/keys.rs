//! Directories, cycles and looking things up by name.

use root_io::{Cursor, Error, File};

use crate::{CODECS, SHAPES, message, open, tree};

fn text(file: &File, name: &str) -> String {
    let bytes = file.read(file.key(name).unwrap()).unwrap();
    let mut object = Cursor::new(&bytes).block().unwrap();
    object.tobject().unwrap();
    object.string().unwrap().into_owned()
}

#[test]
fn keys_of_nested_directories_are_listed() {
    let file = open(CODECS).unwrap();
    let (trees, others): (Vec<_>, Vec<_>) = file.keys().iter().partition(|key| key.is_tree());
    let trees: Vec<_> = trees.iter().map(|key| key.name()).collect();
    assert_eq!(
        trees,
        [
            "empty",
            "codecs/zlib",
            "codecs/lzma",
            "codecs/lz4",
            "codecs/zstd"
        ]
    );
    let others: Vec<_> = others
        .iter()
        .map(|key| (key.name(), key.cycle(), key.class()))
        .collect();
    assert_eq!(
        others,
        [
            ("codecs", 1, "TDirectory"),
            ("a", 1, "TDirectory"),
            ("modern", 1, "ROOT::RNTuple"),
            ("a/b", 1, "TDirectory"),
            ("a/b/note", 1, "TObjString"),
            ("a/b/note", 2, "TObjString"),
        ]
    );
}

#[test]
fn the_last_cycle_is_the_default() {
    let file = open(CODECS).unwrap();
    assert_eq!(text(&file, "a/b/note"), "second");
    assert_eq!(text(&file, "a/b/note;1"), "first");
    assert!(message(file.key("a/b/note;3")).contains("closest: a/b/note;1, a/b/note;2"));
}

#[test]
fn a_missing_name_lists_the_nearest() {
    let file = open(CODECS).unwrap();
    assert!(message(file.key("Note")).starts_with(r#"no key named "Note"; closest: a/b/note, "#));
    assert!(
        message(file.tree("zsdt")).starts_with(r#"no tree named "zsdt"; closest: codecs/zstd, "#)
    );
    let refusal = message(tree(SHAPES, "events").branch("Charge"));
    assert!(refusal.starts_with(r#"tree "events": no branch named "Charge"; closest: charges, "#));
}

#[test]
fn a_short_branch_name_must_be_unambiguous() {
    let tree = tree(SHAPES, "events");
    assert_eq!(
        tree.branch("split_graphs.fX").unwrap().name(),
        "split_graphs/split_graphs.fX"
    );
    assert_eq!(
        tree.branch("first/position").unwrap().name(),
        "first/position[3]"
    );
    assert_eq!(
        message(tree.branch("energy")),
        r#"tree "events": "energy" could be "first/energy" or "second/energy""#
    );
    assert!(matches!(tree.branch("ergy"), Err(Error::Missing { .. })));
}

#[test]
fn what_is_not_a_tree_is_named() {
    let file = open(CODECS).unwrap();
    assert_eq!(
        message(file.tree("modern")),
        r#"key "modern": reading an RNTuple as a tree is not supported; save the data as a TTree (in uproot, with mktree)"#
    );
    assert_eq!(
        message(file.tree("a/b/note")),
        r#"key "a/b/note": this is a TObjString, not a TTree"#
    );
}

#[test]
fn errors_start_with_the_path() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.root");
    let Err(Error::Io(absent)) = File::open(&path) else {
        panic!("there is no such file yet");
    };
    assert_eq!(absent.kind(), std::io::ErrorKind::NotFound);
    let mut messages = vec![absent.to_string()];
    for content in [b"event,x\n", &CODECS[..1000]] {
        std::fs::write(&path, content).unwrap();
        messages.push(message(File::open(&path)));
    }
    std::fs::write(&path, CODECS).unwrap();
    let file = File::open(&path).unwrap();
    let tree = file.tree("empty").unwrap();
    messages.extend([
        message(file.key("absent")),
        message(file.tree("absent")),
        message(file.tree("modern")),
        message(tree.branch("absent")),
        message(tree.branch("id").unwrap().bytes(0..1)),
    ]);
    let path = path.to_str().unwrap();
    for message in messages {
        assert_eq!(message.rfind(path), Some(0), "{message}");
    }
}
