//! Lists the public surfaces, and holds them to the lists that are committed in `api/`.

use std::fmt::Write;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use kernel_build::{target_dir, workspace_dir};

use crate::WHOLE_WORKSPACE;
use crate::shell::{cargo, output, run};

const LIBRARIES: [&str; 10] = [
    "gpu_core",
    "hcal_conditions",
    "hep_tables",
    "hepaccel",
    "hgcal_layerclusters",
    "itk_offload",
    "root_io",
    "sistrip_clusters",
    "spline_fit",
    "spline_monolith",
];

/// Needs the extension and the command built. With `HEPACCEL_UPDATE` set, rewrites the lists.
pub fn check() -> Result<()> {
    let mut lists = rust()?;
    lists.push(("python", python()?));
    lists.push(("command", help(&[])?));
    for (name, list) in lists {
        let path = workspace_dir().join(format!("api/{name}.txt"));
        if env::var_os("HEPACCEL_UPDATE").is_some() {
            fs::write(&path, &list)?;
        }
        let committed =
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        if committed != list {
            bail!(
                "api/{name}.txt is stale: run `HEPACCEL_UPDATE=1 cargo xtask api`, \
                 and see in `git diff api` that nothing released is gone or changed"
            );
        }
    }
    Ok(())
}

fn rust() -> Result<Vec<(&'static str, String)>> {
    // Rustdoc's JSON changes from release to release.
    let version = env!("CARGO_PKG_RUST_VERSION");
    if !output(&mut cargo(["--version"]))?.starts_with(&format!("cargo {version}.")) {
        eprintln!("SKIPPED: the lists of Rust's public items need Rust {version}");
        return Ok(Vec::new());
    }
    run(cargo(["doc", "--no-deps"])
        .args(WHOLE_WORKSPACE)
        .env("RUSTDOC", workspace_dir().join("xtask/src/rustdoc.sh"))
        .env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json"))?;
    let list = |name| {
        let items =
            public_api::Builder::from_rustdoc_json(target_dir().join(format!("doc/{name}.json")))
                .omit_blanket_impls(true)
                .omit_auto_trait_impls(true)
                .build()?;
        // A trait's name says what methods it brings.
        let lines = items.items().filter(|item| !is_of_a_trait(&items, item));
        Ok((name, lines.map(|item| format!("{item}\n")).collect()))
    };
    LIBRARIES.into_iter().map(list).collect()
}

fn is_of_a_trait(all: &public_api::PublicApi, item: &public_api::PublicItem) -> bool {
    let parent = all.items().find(|any| Some(any.id()) == item.parent_id());
    parent.is_some_and(|parent| {
        let line = parent.to_string();
        line.starts_with("impl") && line.contains(" for ")
    })
}

fn python() -> Result<String> {
    let site = crate::python::site()?;
    output(
        crate::python::interpreter()?
            .arg("xtask/src/python_api.py")
            .env("PYTHONPATH", site.path()),
    )
}

/// The help of a command, and of all below it.
fn help(words: &[&str]) -> Result<String> {
    let own = output(
        Command::new(target_dir().join("release/hepaccel"))
            .args(words)
            .arg("--help")
            .env("COLUMNS", "1000"),
    )?;
    let mut text = String::new();
    writeln!(
        text,
        "$ {}",
        [&["hepaccel"], words, &["--help"]].concat().join(" ")
    )?;
    for line in own.lines().filter(|line| !line.trim().is_empty()) {
        writeln!(text, "{}", line.trim_end())?;
    }
    writeln!(text)?;
    let listing = own.split_once("Commands:\n").unwrap_or_default().1;
    let names = listing
        .lines()
        .map_while(|line| line.split_whitespace().next());
    for name in names.filter(|&name| name != "help") {
        text += &help(&[words, &[name]].concat())?;
    }
    Ok(text)
}
