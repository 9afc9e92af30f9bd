//! Uses the crates as other Rust projects would: by their examples, and from a git URL.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use kernel_build::{Toolkit, target_dir, workspace_dir};

use crate::shell::{cargo, run};

const EXAMPLES: [&str; 5] = ["energies", "cluster_raw", "hgcal_event", "factory", "scan"];
const PROGRAM: &str = "crates/hgcal-layerclusters/examples/hgcal_event.rs";

/// Needs the examples built.
pub fn test() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    for example in EXAMPLES {
        let program = target_dir().join("release/examples").join(example);
        run(Command::new(program).current_dir(scratch.path()))?;
    }

    let (repository, project) = (target_dir().join("dependant/repository"), scratch.path());
    commit_working_tree(&repository)?;
    let url = format!("{:?}", format!("file://{}", repository.display()));
    fs::create_dir(project.join("src"))?;
    fs::copy(workspace_dir().join(PROGRAM), project.join("src/main.rs"))?;
    let package = "[package]\nname = \"dependant\"\nedition = \"2024\"\n[dependencies]";
    let plain = format!("{package}\nhgcal-layerclusters = {{ git = {url} }}\n");
    let with_cuda = format!(
        "{package}\nhgcal-layerclusters = {{ git = {url}, features = [\"cuda\"] }}\n\
         [patch.crates-io]\ncust_raw = {{ git = {url} }}\nfind_cuda_helper = {{ git = {url} }}\n"
    );
    for manifest in [plain, with_cuda] {
        fs::write(project.join("Cargo.toml"), manifest)?;
        let mut build = cargo(["run", "--quiet"]);
        build.current_dir(project);
        build.env("CARGO_TARGET_DIR", target_dir().join("dependant/target"));
        build.envs([
            ("CARGO_PROFILE_DEV_DEBUG", "0"),
            ("HEPACCEL_CUDA_ARCH", "75"),
        ]);
        build.envs(Toolkit::find()?.map(|toolkit| ("NVCC", toolkit.nvcc().to_owned())));
        run(&mut build)?;
    }
    Ok(())
}

/// The checkout itself may be shallow, have changes, or be no repository at all.
fn commit_working_tree(repository: &Path) -> Result<()> {
    fs::create_dir_all(repository)?;
    let git = || {
        let mut git = Command::new("git");
        git.env("GIT_DIR", repository);
        git
    };
    run(git().args(["init", "--quiet", "--bare"]))?;
    let in_tree = || {
        let mut git = git();
        git.env("GIT_WORK_TREE", workspace_dir())
            .current_dir(workspace_dir());
        git
    };
    run(in_tree().args(["add", "Cargo.toml", "crates", "kernels", "xtask"]))?;
    let author = [
        "-c",
        "user.name=xtask",
        "-c",
        "user.email=",
        "-c",
        "commit.gpgsign=false",
    ];
    run(in_tree()
        .args(author)
        .args(["commit", "--quiet", "--allow-empty", "--message=Copy"]))
}
