//! The `faultgate` command.

fn main() -> std::process::ExitCode {
    faultgate::main()
}
