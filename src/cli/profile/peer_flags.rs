//! rocprof-compute's `profile` flags that have no job here. Each says what to use instead, and the
//! run goes on, so that old scripts keep working.

#[derive(Debug, clap::Args)]
pub struct PeerFlags {
    #[arg(long, hide = true)]
    subpath: Option<String>,
    #[arg(long, hide = true, value_parser = ["kernel", "grid"])]
    join_type: Option<String>,
    #[arg(long, hide = true, value_parser = ["kernels", "dispatches"])]
    sort: Option<String>,
    #[arg(short, long, hide = true, num_args = 1..)]
    mem_level: Vec<String>,
    #[arg(short = 'R', long, hide = true, num_args = 1..)]
    roofline_data_type: Vec<String>,
    #[arg(long, hide = true)]
    kernel_names: bool,
    #[arg(long, hide = true)]
    hip_trace: bool,
    #[arg(long, hide = true)]
    kokkos_trace: bool,
    #[arg(long, hide = true, num_args = 1..)]
    spatial_multiplexing: Vec<u32>,
    #[arg(long, hide = true, value_parser = ["json", "csv", "rocpd"])]
    format_rocprof_output: Option<String>,
    #[arg(long, hide = true)]
    retain_rocpd_output: bool,
    #[arg(long, hide = true)]
    pc_sampling_method: Option<String>,
    #[arg(long, hide = true)]
    pc_sampling_interval: Option<String>,
    #[arg(long, hide = true)]
    target: Option<String>,
}

const PC_SAMPLING: &str =
    "rocpmc does not sample program counters; use `rocprofv3 --pc-sampling-beta-enabled`";
const ROOFLINE: &str = "the roofline is drawn later; use this flag with `rocpmc analyze -b 4`";

impl PeerFlags {
    /// One line for each flag that was given.
    pub fn remarks(&self) -> Vec<String> {
        let flags = [
            (
                self.subpath.is_some(),
                "--subpath",
                "all nodes and GPU models share one workload; use `rocpmc analyze --by gpu`, or -p for a folder of your own",
            ),
            (
                self.join_type.is_some(),
                "--join-type",
                "launches are always matched by kernel, shape and occurrence, and none is dropped; use --mode replay for one run per pass",
            ),
            (self.sort.is_some(), "--sort", ROOFLINE),
            (!self.mem_level.is_empty(), "--mem-level", ROOFLINE),
            (
                !self.roofline_data_type.is_empty(),
                "--roofline-data-type",
                ROOFLINE,
            ),
            (self.kernel_names, "--kernel-names", ROOFLINE),
            (
                self.hip_trace,
                "--hip-trace",
                "rocpmc traces no HIP calls; use `rocprofv3 --hip-trace`",
            ),
            (
                self.kokkos_trace,
                "--kokkos-trace",
                "use Kokkos's ROCTx connector, then --range and `rocpmc analyze --by range`",
            ),
            (
                !self.spatial_multiplexing.is_empty(),
                "--spatial-multiplexing",
                "passes take turns over launches instead of GPUs; use --mode once for a single run",
            ),
            (
                self.format_rocprof_output.is_some(),
                "--format-rocprof-output",
                "a workload is always Parquet; use `rocpmc analyze --format csv` or `json`",
            ),
            (
                self.retain_rocpd_output,
                "--retain-rocpd-output",
                "no rocpd database is made; use the raw values in the workload's Parquet files",
            ),
            (
                self.pc_sampling_method.is_some(),
                "--pc-sampling-method",
                PC_SAMPLING,
            ),
            (
                self.pc_sampling_interval.is_some(),
                "--pc-sampling-interval",
                PC_SAMPLING,
            ),
            (
                self.target.is_some(),
                "--target",
                "the GPU is found inside the application; use --device to choose one",
            ),
            (
                std::env::var_os("ROCPROF").is_some(),
                "ROCPROF",
                "rocprofiler-sdk is the only back end; use --rocprofiler-sdk-library-path to choose a copy",
            ),
        ];
        let given = flags.into_iter().filter(|(is_given, ..)| *is_given);
        given
            .map(|(_, flag, instead)| format!("{flag} has no effect: {instead}"))
            .collect()
    }
}
