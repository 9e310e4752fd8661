use std::process::ExitCode;

fn main() -> ExitCode {
    rocpmc::cli::main()
}
