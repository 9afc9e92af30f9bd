//! Lists the keys of a ROOT file and the branches of its trees, with the sum of each numeric branch.
//!
//! `cargo run --release -p root-io --example list -- FILE.root`

use std::ffi::OsStr;
use std::process::ExitCode;

use root_io::{Branch, Error, File};

fn main() -> ExitCode {
    let Some(path) = std::env::args_os().nth(1) else {
        eprintln!("usage: list FILE.root");
        return ExitCode::FAILURE;
    };
    if let Err(error) = list(&path) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn list(path: &OsStr) -> Result<(), Error> {
    let file = File::open(path)?;
    for key in file.keys() {
        let name = format!("{};{}", key.name(), key.cycle());
        println!("{name}\t{}", key.class());
        if key.is_tree() {
            for branch in file.tree(&name)?.branches() {
                let summary = summarise(branch).unwrap_or_else(|error| error.to_string());
                println!("\t{}\t{}\t{summary}", branch.name(), branch.type_name());
            }
        }
    }
    Ok(())
}

/// Holds one basket in memory at a time, however large the file.
fn summarise(branch: &Branch) -> Result<String, Error> {
    let (mut count, mut sum) = (0, 0.0);
    for entries in branch.baskets() {
        if branch.number_type().is_some() {
            let values = branch.values::<f64>(entries)?.values;
            count += values.len();
            sum += values.iter().sum::<f64>();
        } else {
            count += branch.bytes(entries)?.values.len();
        }
    }
    Ok(match branch.number_type() {
        Some(_) => format!("{count} values, sum {sum}"),
        None => format!("{count} bytes"),
    })
}
