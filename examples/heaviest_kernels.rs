// Prints the verdict and the L2 hit rate of each kernel of a workload, through the library.

use std::error::Error;
use std::path::PathBuf;

use rocpmc::analysis::{Filter, MetricIndex, Query, Rules, Scope, Workload, analyze};
use rocpmc::catalog::{Definitions, Selection};
use rocpmc::gpu::Corrections;
use rocpmc::text::printable;

fn main() -> Result<(), Box<dyn Error>> {
    let path = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .ok_or("usage: heaviest_kernels DIR")?,
    );
    let definitions = Definitions::default();
    let source = rocpmc::import::open(&path)?;
    let workload = Workload::new(
        source,
        &definitions,
        &Corrections::default(),
        &Filter::default(),
    )?;
    workload.catalog.as_ref().ok_or("this GPU has no report")?;

    let selection = Selection::parse(&["l2.hit_rate"], &definitions)?;
    let mut query = Query {
        blocks: workload.blocks(&selection),
        ..Query::default()
    };
    let rules = Rules::prepare(&workload, &mut query, Scope::Everything);
    let analysis = analyze(&workload, &query)?;

    for (group, diagnosis) in analysis
        .groups
        .iter()
        .zip(rules.diagnose(&workload, &analysis))
    {
        let hit_rate = match group.metric(MetricIndex(0))[0].avg().number {
            Ok(pct) => format!("{pct:.1}%"),
            Err(reason) => format!("unknown, since {}", reason.meaning()),
        };
        println!(
            "{}: {} bound; L2 hit rate {hit_rate}",
            printable(&group.label),
            diagnosis.bound.name()
        );
    }
    for warning in workload.recording().warnings.to_vec() {
        eprintln!("warning: {}", printable(&warning));
    }
    Ok(())
}
