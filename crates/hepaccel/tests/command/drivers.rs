//! Machines whose GPU cannot be used, played by a fake driver library.

#![cfg(all(feature = "cuda", target_os = "linux"))]

use std::process::Command;

use test_support::Backend;

use crate::Shell;

#[test]
fn each_unusable_gpu_has_its_message_and_only_auto_falls_back() {
    let mut shell = Shell::new(Backend::Cpu);
    shell.write("driver.c", include_str!("fake_driver.c"));
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "driver.c", "-o", "libcuda.so"]);
    assert!(
        compiler
            .current_dir(shell.path(""))
            .status()
            .unwrap()
            .success()
    );
    shell.write("hits.csv", "x,y,layer,energy\n0,0,0,10\n");

    for (fault, backend, expected) in [
        (
            ("FAKE_VERSION", "11040"),
            Backend::Gpus,
            "supports CUDA 11.4, and 12.0",
        ),
        (
            ("FAKE_INIT", "100"),
            Backend::Gpus,
            "no CUDA device 0: 0 visible",
        ),
        (("FAKE_INIT", "34"), Backend::Gpus, "the toolkit's stub"),
        (
            ("FAKE_INIT", "803"),
            Backend::Gpus,
            "kernel module do not match",
        ),
        (
            ("FAKE_INIT", "0"),
            Backend::Cuda(3),
            "no CUDA device 3: 1 visible",
        ),
        (
            ("FAKE_MAJOR", "6"),
            Backend::Gpus,
            "Fake card has compute capability 6.0",
        ),
        (
            ("FAKE_LOAD", "222"),
            Backend::Gpus,
            "the driver is older than the nvcc",
        ),
        (
            ("FAKE_LOAD", "719"),
            Backend::Gpus,
            "until this process restarts",
        ),
    ] {
        let mut run = |backend, line: &str| {
            shell.backend = backend;
            let mut command = shell.command(line);
            command.env("LD_LIBRARY_PATH", shell.path("")).envs([fault]);
            let output = command.output().unwrap();
            (
                output.status.code(),
                String::from_utf8(output.stderr).unwrap(),
            )
        };
        let (code, said) = run(backend, "hgcal cluster hits.csv");
        if said.contains("no GPU kernels") {
            return test_support::skip("the faults of a card need a build with kernels");
        }
        assert!(
            code == Some(1) && said.contains(expected),
            "{fault:?}: {said}"
        );
        if backend == Backend::Gpus {
            // An input of unknown size is worth a GPU.
            let (code, said) = run(Backend::Auto, "hgcal cluster /dev/null");
            assert!(
                code == Some(0) && said.contains("cpu, because") && said.contains(expected),
                "{said}"
            );
        }
    }
}
