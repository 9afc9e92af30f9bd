//! The reader against files that ROOT and uproot wrote; `../fixtures` has the scripts.

mod branches;
mod damage;
mod fields;
mod keys;
mod objects;
mod public_data;

use std::fmt::Debug;

use root_io::{Error, File, Number, Tree};

const SHAPES_626: &[u8] = include_bytes!("../fixtures/root626_shapes.root");
const SHAPES: &[u8] = include_bytes!("../fixtures/root640_shapes.root");
const BLOCKS: &[u8] = include_bytes!("../fixtures/root640_blocks.root");
const CODECS: &[u8] = include_bytes!("../fixtures/uproot_codecs.root");
const WIDE: &[u8] = include_bytes!("../fixtures/uproot_wide.root");
const NTUPLE: &[u8] = include_bytes!("../fixtures/root640_ntuple.root");
const CODEC_NAMES: [&str; 4] = ["zlib", "lzma", "lz4", "zstd"];

fn open(bytes: &[u8]) -> Result<File, Error> {
    File::new(std::io::Cursor::new(bytes.to_vec()))
}

fn tree(bytes: &[u8], name: &str) -> Tree {
    open(bytes).unwrap().tree(name).unwrap()
}

fn rows<T: Number>(tree: &Tree, branch: &str) -> Vec<Vec<T>> {
    let column = tree.branch(branch).unwrap().values(..).unwrap();
    column.iter().map(<[T]>::to_vec).collect()
}

fn message(result: Result<impl Debug, Error>) -> String {
    result.unwrap_err().to_string()
}
