//! Finds nvcc and runs it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::sources::{Unit, kernels_dir};

/// The environment variables that choose the compiler and what it builds.
pub(crate) const VARIABLES: [&str; 3] = ["NVCC", "CUDA_HOME", ARCH_VARIABLE];
const ARCH_VARIABLE: &str = "HEPACCEL_CUDA_ARCH";
/// Turing to Blackwell. Later cards compile the embedded PTX.
const DEFAULT_ARCHS: &str = "75,80,90,100,120";

/// A working nvcc, with the flags that every kernel is built with.
pub struct Toolkit {
    nvcc: PathBuf,
    version: String,
    flags: Vec<String>,
}

/// Where `cargo xtask build-kernels` installs NVIDIA's compiler wheels.
pub fn private_toolkit_dir() -> PathBuf {
    crate::target_dir().join("tools/nvcc")
}

impl Toolkit {
    /// Takes `$NVCC`, or else the first nvcc in the private folder, `$CUDA_HOME`, the `PATH` and
    /// `/usr/local/cuda`. An empty `$NVCC` means none.
    ///
    /// # Errors
    /// If that nvcc does not run.
    pub fn find() -> Result<Option<Self>> {
        let nvcc = match env::var_os("NVCC") {
            Some(chosen) => Some(PathBuf::from(chosen)).filter(|path| path != Path::new("")),
            None => {
                let mut folders = vec![private_toolkit_dir().join("nvidia/cu13/bin")];
                folders.extend(env::var_os("CUDA_HOME").map(|home| Path::new(&home).join("bin")));
                folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
                folders.push("/usr/local/cuda/bin".into());
                folders
                    .iter()
                    .map(|folder| folder.join("nvcc"))
                    .find(|path| path.is_file())
            }
        };
        nvcc.map(Self::new).transpose()
    }

    fn new(nvcc: PathBuf) -> Result<Self> {
        let version = output(Command::new(&nvcc).arg("--version"))?;
        let known = output(Command::new(&nvcc).arg("--list-gpu-code"))?;
        let archs = env::var(ARCH_VARIABLE).unwrap_or_else(|_| DEFAULT_ARCHS.to_owned());
        let codes: String = (archs.split(',').map(|arch| format!("sm_{}", arch.trim())))
            .filter(|code| known.lines().any(|line| line == code))
            .map(|code| code + ",")
            .collect();
        // One front-end pass serves every card. Fusing is off so that results equal the CPU's.
        let flags = [
            "-fatbin",
            "-std=c++17",
            "-O3",
            "-fmad=false",
            "-lineinfo",
            "-Xfatbin=-compress-all",
        ];
        let mut flags = flags.map(String::from).to_vec();
        flags.push(format!("-gencode=arch=compute_75,code=[{codes}compute_75]"));
        Ok(Self {
            nvcc,
            version,
            flags,
        })
    }

    /// The compiler's path.
    pub fn nvcc(&self) -> &Path {
        &self.nvcc
    }

    /// Returns the unit's fatbin in `cache`, compiling it unless it is there already.
    ///
    /// # Errors
    /// With nvcc's messages, if the unit does not compile.
    pub fn compile(&self, unit: &Unit, cache: &Path) -> Result<PathBuf> {
        let source = crate::bindings::checked_source(unit);
        let mut hasher = DefaultHasher::new();
        (&self.version, &self.flags, &source).hash(&mut hasher);
        unit.files
            .iter()
            .for_each(|file| file.text.hash(&mut hasher));
        let fatbin = cache.join(format!("{}-{:016x}.fatbin", unit.name(), hasher.finish()));
        if !fatbin.is_file() {
            fs::create_dir_all(cache)?;
            let scratch = tempfile::tempdir_in(cache)?;
            let (input, built) = (
                scratch.path().join("unit.cu"),
                scratch.path().join("unit.fatbin"),
            );
            fs::write(&input, source)?;
            let mut nvcc = Command::new(&self.nvcc);
            nvcc.args(&self.flags)
                .arg("-I")
                .arg(kernels_dir())
                .arg(input)
                .arg("-o")
                .arg(&built);
            output(&mut nvcc).with_context(|| format!("compiling {}", unit.path.display()))?;
            fs::rename(built, &fatbin)?;
        }
        Ok(fatbin)
    }
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "{program} failed:\n{out}{err}");
    Ok(out.into_owned())
}
