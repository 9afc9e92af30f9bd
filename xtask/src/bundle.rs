//! Packs the command, the tests, the benchmarks and the public data for a GPU node.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell::{cargo, output, run};
use crate::{EVERYTHING, WHOLE_WORKSPACE};

const MOST_BYTES: u64 = 50 << 20;
/// The crates that have GPU tests.
const TESTED: [&str; 8] = [
    "gpu-core",
    "hcal-conditions",
    "sistrip-clusters",
    "hgcal-layerclusters",
    "itk-offload",
    "spline-monolith",
    "spline-fit",
    "hepaccel",
];

pub fn write(folder: &Path) -> Result<()> {
    let stage = tempfile::tempdir()?;
    for (name, built) in build_programs()? {
        let link = stage.path().join(name);
        fs::create_dir_all(link.parent().unwrap_or(stage.path()))?;
        symlink(built, link)?;
    }
    let beside_checkout = || kernel_build::workspace_dir().join("../shared/data");
    match env::var_os("HEPACCEL_DATA")
        .map_or_else(beside_checkout, PathBuf::from)
        .canonicalize()
    {
        Ok(data) => symlink(data, stage.path().join("data"))?,
        Err(_) => eprintln!(
            "warning: the public data was not found, so the tests that need it will be skipped: set HEPACCEL_DATA"
        ),
    }

    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let (archive, script) = (folder.join("contents.tar.xz"), folder.join("run.sh"));
    run(Command::new("tar")
        // A window this wide finds what the programs have in common.
        .env("XZ_OPT", "--x86 --lzma2=preset=2,dict=64MiB")
        .arg("-cJhf")
        .arg(&archive)
        .arg("-C")
        .arg(stage.path())
        .arg("."))?;
    fs::write(&script, include_str!("run.sh"))?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
    let bytes = archive.metadata()?.len();
    ensure!(
        bytes < MOST_BYTES,
        "the bundle has {bytes} bytes, and should stay under {MOST_BYTES}"
    );
    eprintln!(
        "wrote {} MiB: copy {} to the node, and start run.sh in it",
        bytes.div_ceil(1 << 20),
        folder.display()
    );
    Ok(())
}

/// Each program's name in the bundle, and where cargo put it.
fn build_programs() -> Result<Vec<(String, PathBuf)>> {
    let json = output(
        cargo(EVERYTHING)
            .arg("--message-format=json-render-diagnostics")
            .args(WHOLE_WORKSPACE),
    )?;
    let messages = serde_json::Deserializer::from_str(&json).into_iter::<Value>();
    Ok(messages
        .collect::<Result<Vec<_>, _>>()?
        .iter()
        .filter_map(program)
        .collect())
}

fn program(message: &Value) -> Option<(String, PathBuf)> {
    let package = Path::new(message["manifest_path"].as_str()?)
        .parent()?
        .file_name()?
        .to_str()?;
    let (kind, target) = (
        message["target"]["kind"][0].as_str()?,
        message["target"]["name"].as_str()?,
    );
    let name = match kind {
        "bench" => format!("benches/{target}"),
        "lib" | "test" if TESTED.contains(&package) => format!("tests/{package}.{target}"),
        "bin" if target == "hepaccel" && message["profile"]["test"] == false => target.to_owned(),
        _ => return None,
    };
    let built = PathBuf::from(message["executable"].as_str()?);
    (!name.starts_with("tests/") || has_gpu_tests(&built)).then_some((name, built))
}

fn has_gpu_tests(program: &Path) -> bool {
    let listing = Command::new(program)
        .args(["--list", "--format=terse", "cuda"])
        .output();
    !listing.is_ok_and(|listing| listing.status.success() && listing.stdout.is_empty())
}
