//! `silt`, the command line for siltlog files.

fn main() -> std::process::ExitCode {
    siltlog_cli::run(std::env::args_os()).into()
}
