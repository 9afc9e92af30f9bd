//! The `hepaccel` command.

fn main() -> std::process::ExitCode {
    hepaccel::command::main(std::env::args_os()).into()
}
