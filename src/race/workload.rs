//! `check -p`: the kernels of a workload, in the code objects and shapes that it recorded.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::job::{Job, JobError, Outcome, is_named};
use crate::base::log;
use crate::emulator::launch::LaunchSpec;
use crate::isa::{self, CodeObject};
use crate::recording::dispatch::{Request, Shape, Source};
use crate::recording::import;

/// By kernel, workgroup size and LDS, the largest grid.
type Shapes = BTreeMap<(Arc<str>, [u32; 3], Option<u32>), Shape>;

pub fn check_workload(path: &Path, job: &Job) -> Result<Vec<Outcome>, JobError> {
    let source = import::open(path)?;
    let mut by_code = shapes_by_code(&*source, job.arch.as_deref())?;
    let recording = source.recording();
    recording.warnings.to_vec().iter().for_each(log::warn);
    if recording.code_objects.is_empty() {
        return Err(JobError::Nothing(format!(
            "{} has no saved code objects; record it with `rocpmc profile` without --no-code, or give `check` the program itself",
            path.display()
        )));
    }
    let on_arch = job
        .arch
        .as_ref()
        .map(|arch| format!(" on {arch}"))
        .unwrap_or_default();
    if by_code.is_empty() {
        return Err(JobError::Nothing(format!(
            "{} has no launches{on_arch}",
            path.display()
        )));
    }
    let names: Vec<_> = by_code
        .values()
        .flat_map(Shapes::keys)
        .map(|(kernel, ..)| kernel.to_string())
        .collect();
    let is_wanted = job.choose(&names, path)?;
    by_code
        .values_mut()
        .for_each(|shapes| shapes.retain(|(kernel, ..), _| is_wanted(kernel)));
    by_code.retain(|_, shapes| !shapes.is_empty());
    let each = by_code.par_iter().flat_map(|(hash, shapes)| {
        check_code(
            recording.code_objects.get(&**hash).map(AsRef::as_ref),
            shapes,
            job,
        )
    });
    Ok(each.collect())
}

fn shapes_by_code(
    source: &dyn Source,
    arch: Option<&str>,
) -> Result<BTreeMap<Arc<str>, Shapes>, JobError> {
    let processor = arch.and_then(|arch| arch.split(':').next());
    let (mut by_code, request) = (BTreeMap::<_, Shapes>::new(), Request::default());
    for chunk in source.scan(&request)? {
        for site in (chunk?.decode)()?.into_iter().flat_map(|batch| batch.sites) {
            let agent = source.recording().agents.get(site.agent);
            if processor.is_none_or(|wanted| agent.is_some_and(|agent| agent.arch == wanted)) {
                let key = (site.kernel, site.shape.workgroup, site.shape.lds_bytes);
                let largest = by_code
                    .entry(site.code_hash)
                    .or_default()
                    .entry(key)
                    .or_insert(site.shape);
                *largest = site.shape.max(*largest);
            }
        }
    }
    Ok(by_code)
}

fn check_code(file: Option<&Path>, shapes: &Shapes, job: &Job) -> Vec<Outcome> {
    let objects = match file.map(|file| isa::load(file, None)) {
        Some(Ok(found)) => Ok(found.items),
        Some(Err(error)) => Err(error.to_string()),
        None => Err("its code object was not saved".to_owned()),
    };
    let each = shapes
        .par_iter()
        .map(|((kernel, ..), shape)| match &objects {
            Ok(objects) => check_shape(objects, kernel, shape, job),
            Err(reason) => Err(format!("{kernel}: {reason}")),
        });
    each.collect()
}

fn check_shape(objects: &[CodeObject], name: &str, shape: &Shape, job: &Job) -> Outcome {
    let mut kernels = objects
        .iter()
        .flat_map(|object| object.kernels().map(move |kernel| (object, kernel)));
    let (object, (symbol, kernel)) = kernels
        .find(|(_, (symbol, _))| is_named(&symbol.name, name))
        .ok_or_else(|| format!("{name}: its saved code object has no kernel of that name"))?;
    let workgroups = [0, 1, 2].map(|axis| {
        let count = shape.grid[axis].div_ceil(shape.workgroup[axis].max(1).into());
        u32::try_from(count).unwrap_or(u32::MAX)
    });
    let dynamic_lds = shape
        .lds_bytes
        .map(|all| all.saturating_sub(kernel.descriptor.lds_bytes));
    let given = &job.launch;
    let launch = LaunchSpec {
        workgroup_size: given.workgroup_size.or(Some(shape.workgroup)),
        workgroups: given.workgroups.or(Some(workgroups)),
        dynamic_lds: given.dynamic_lds.or(dynamic_lds),
        args: given.args.clone(),
    };
    job.check(object, symbol, &launch)
}
