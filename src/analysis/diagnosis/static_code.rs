//! A kernel's machine code, where `profile --exec-dump-dir` saved it.

use super::Rules;
use super::spec::SPEC;
use crate::analysis::{Group, Workload};
use crate::isa::{self, Class, Inventory};

/// Lighter kernels are not worth the time of disassembling their code objects.
const HEAVIEST_KERNELS: usize = 64;

#[derive(Clone, Debug)]
pub struct StaticCode {
    pub mix: Vec<MixRow>,
    /// VGPRs and AGPRs together, as the compiler counted them.
    pub vgprs: Option<u32>,
    pub spilled_vgprs: Option<u32>,
    pub spilled_sgprs: Option<u32>,
    pub packed_pct_of_valu: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct MixRow {
    pub class: &'static str,
    pub in_code: u64,
    pub executed_per_wave: Option<f64>,
}

impl Rules {
    pub(super) fn static_code(&self, workload: &Workload, group: &Group) -> Option<StaticCode> {
        let inventory = inventory(workload, group)?;
        let (mix, resources) = (&inventory.mix, inventory.resources.as_ref());
        let rows = SPEC
            .mix
            .iter()
            .zip(&self.executed_mix)
            .map(|(spec, executed)| {
                let classes = Class::ALL
                    .iter()
                    .filter(|class| spec.classes.iter().any(|key| key == class.key()));
                MixRow {
                    class: &spec.title,
                    in_code: classes.map(|&class| mix.of(class)).sum(),
                    executed_per_wave: executed.and_then(|executed| group.extra(executed).get()),
                }
            });
        let valu = mix.of(Class::Valu);
        Some(StaticCode {
            mix: rows.collect(),
            vgprs: resources.and_then(|resources| resources.vgpr_count),
            spilled_vgprs: resources.and_then(|resources| resources.vgpr_spill_count),
            spilled_sgprs: resources.and_then(|resources| resources.sgpr_spill_count),
            packed_pct_of_valu: (valu > 0).then(|| mix.packed_total() as f64 / valu as f64 * 100.0),
        })
    }
}

fn inventory(workload: &Workload, group: &Group) -> Option<Inventory> {
    let kernel = group.kernel.as_ref().filter(|_| {
        group
            .kernel_rank
            .is_some_and(|rank| rank < HEAVIEST_KERNELS)
    })?;
    let recording = workload.recording();
    isa::kernel_inventory(
        recording.code_objects.get(&*kernel.code_hash)?,
        &kernel.name,
    )
    .unwrap_or_else(|error| {
        recording
            .warnings
            .add(format!("the saved machine code is not shown: {error}"));
        None
    })
}
