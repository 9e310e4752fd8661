//! A launch as the caller gives it, and the same with nothing left open and held against the kernel.

use super::LaunchError;
use super::argument::{Argument, Buffer, Given, is_name};
use super::machine::Grid;
use super::memory::{
    DISPATCH_PACKET, KERNEL_ARGUMENTS, Memory, QUEUE, RUNTIME, Sparse, buffer_address, buffer_at,
    is_runtime,
};
use super::packet::Placement;
use super::program::{Location, Program};
use super::registers::{PRIVATE_APERTURE, SHARED_APERTURE};
use super::step::{Halt, Space};
use crate::base::text::counted;
use crate::isa::{self, CodeObject, Family, Kernel};
use crate::recording::dispatch::DispatchPacket;
use crate::recording::store::capture::Capture;

/// What a lane gets beyond its fixed scratch if the compiler cannot bound its stack.
const DYNAMIC_STACK: u32 = 16 << 10;
/// No processor gives a lane more.
const LARGEST_SCRATCH: u32 = 2 << 20;
const LARGEST_WORKGROUP: u32 = 1024;
/// Far more than any runtime passes. It keeps damaged metadata from taking memory.
const LARGEST_ARGUMENTS: u64 = 1 << 20;

/// What is `None` or missing is guessed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaunchSpec {
    pub workgroup_size: Option<[u32; 3]>,
    /// The grid, in workgroups.
    pub workgroups: Option<[u32; 3]>,
    pub dynamic_lds: Option<u32>,
    pub args: Vec<Given>,
}

impl LaunchSpec {
    /// What was given, or what the compiler requires.
    pub fn workgroup_size_for(&self, kernel: &Kernel) -> Option<[u32; 3]> {
        let triton = kernel
            .triton
            .as_ref()
            .map(|json| [json.num_warps.saturating_mul(json.warp_size), 1, 1]);
        self.workgroup_size
            .or(kernel.metadata.reqd_workgroup_size)
            .or(triton)
    }

    /// The launch without any guess. The grid is one workgroup unless it is given.
    pub fn complete(&self, kernel: &Kernel) -> Result<Launch, LaunchError> {
        let args = self.arguments(kernel)?;
        if let Some(open) = args.iter().position(|value| *value == Argument::Open) {
            let takes = counted(args.len(), "argument");
            return Err(LaunchError(format!(
                "it takes {takes}, and --args lacks number {}",
                open + 1
            )));
        }
        let no_size = || {
            LaunchError(
                "its code does not say how large a workgroup is; give --workgroup-size".into(),
            )
        };
        Ok(Launch {
            workgroup_size: self.workgroup_size_for(kernel).ok_or_else(no_size)?,
            workgroups: self.workgroups.unwrap_or([1; 3]),
            dynamic_lds: self
                .dynamic_lds
                .or(kernel.triton.map(|json| json.shared))
                .unwrap_or(0),
            args,
        })
    }

    /// A value for each explicit argument. Triton's own two at the end are null unless given.
    pub fn arguments(&self, kernel: &Kernel) -> Result<Vec<Argument>, LaunchError> {
        let declared: Vec<_> = explicit_arguments(kernel).collect();
        let (mut values, mut next) = (vec![Argument::Open; declared.len()], 0);
        if kernel.triton.is_some() && declared.len() > 2 {
            let last = values.iter_mut().zip(&declared).rev().take(2);
            last.take_while(|(_, declared)| declared.value_kind == "global_buffer")
                .for_each(|(value, _)| *value = Argument::Null);
        }
        let mut is_given = vec![false; declared.len()];
        for Given { name, value } in &self.args {
            let index = name
                .as_ref()
                .map_or(Ok(next), |name| position(kernel, name))?;
            let takes = counted(declared.len(), "argument");
            let too_many = || {
                LaunchError(format!(
                    "it takes {takes}, but --args has {}",
                    self.args.len().max(index + 1)
                ))
            };
            *values.get_mut(index).ok_or_else(too_many)? = value.clone();
            if std::mem::replace(&mut is_given[index], true) {
                return Err(LaunchError(format!(
                    "--args gives argument {} twice",
                    index + 1
                )));
            }
            next = index + 1;
        }
        Ok(values)
    }
}

/// For each explicit argument, the name by which `--args` can give it.
pub fn argument_names(kernel: &Kernel) -> Vec<Option<&str>> {
    let names: Vec<_> = explicit_arguments(kernel)
        .map(|declared| declared.name.as_deref())
        .collect();
    let is_usable = |name: &&str| {
        is_name(name) && names.iter().filter(|other| **other == Some(name)).count() == 1
    };
    names.iter().map(|name| name.filter(is_usable)).collect()
}

/// The index of the argument with this name, or with this number from 1.
pub fn position(kernel: &Kernel, name: &str) -> Result<usize, LaunchError> {
    let names = argument_names(kernel);
    let by_number = name
        .parse::<usize>()
        .ok()
        .and_then(|number| number.checked_sub(1));
    let by_name = |is_equal: fn(&str, &str) -> bool| {
        names
            .iter()
            .position(|own| own.is_some_and(|own| is_equal(own, name)))
    };
    by_number
        .or(by_name(str::eq))
        .or(by_name(str::eq_ignore_ascii_case))
        .ok_or_else(|| {
            let known: Vec<&str> = names.iter().flatten().copied().collect();
            LaunchError(match known.is_empty() {
                true => format!(
                    "its arguments have no names, so none is `{name}`; give a number from 1 instead"
                ),
                false => format!(
                    "no single argument is named `{name}`; give a number from 1, or one of {}",
                    known.join(", ")
                ),
            })
        })
}

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub workgroup_size: [u32; 3],
    pub workgroups: [u32; 3],
    pub dynamic_lds: u32,
    pub args: Vec<Argument>,
}

pub fn explicit_arguments(kernel: &Kernel) -> impl Iterator<Item = &isa::Argument> {
    kernel
        .metadata
        .args
        .iter()
        .filter(|argument| !argument.is_hidden())
}

pub fn spelled([x, y, z]: [u32; 3]) -> String {
    format!("{x},{y},{z}")
}

/// A launch that the runtime would accept.
#[derive(Clone)]
pub struct Dispatch<'a> {
    pub kernel: &'a Kernel,
    pub family: Family,
    pub launch: Launch,
    buffers: Vec<Buffer>,
    /// For each buffer, its argument and the offset of its field.
    pub owners: Vec<(usize, Option<u32>)>,
    explicit_bytes: Vec<(u32, Vec<u8>)>,
    /// With it, the arguments and the memory are those of a real launch.
    pub capture: Option<&'a Capture>,
}

impl<'a> Dispatch<'a> {
    pub fn new(kernel: &'a Kernel, family: Family, launch: Launch) -> Result<Self, LaunchError> {
        let ends = kernel
            .metadata
            .args
            .iter()
            .map(|argument| u64::from(argument.offset) + u64::from(argument.size));
        let (size, scratch) = (ends.max().unwrap_or(0), kernel.descriptor.scratch_bytes);
        if size > LARGEST_ARGUMENTS || scratch > LARGEST_SCRATCH {
            return Err(LaunchError(format!(
                "its metadata is damaged: it declares {size} bytes of arguments and {scratch} of scratch"
            )));
        }
        let (mut buffers, mut owners, mut explicit_bytes) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (value, declared)) in launch
            .args
            .iter()
            .zip(explicit_arguments(kernel))
            .enumerate()
        {
            let bytes = value.bytes(index, declared, &mut |buffer, field| {
                buffers.push(buffer.clone());
                owners.push((index, field));
                buffer_address(buffers.len() - 1)
            })?;
            explicit_bytes.push((declared.offset, bytes));
        }
        let dispatch = Self {
            kernel,
            family,
            launch,
            buffers,
            owners,
            explicit_bytes,
            capture: None,
        };
        dispatch
            .objection()
            .map_or(Ok(dispatch), |objection| Err(LaunchError(objection)))
    }

    /// The runtime has accepted it, so only what the emulator cannot hold is refused.
    pub fn captured(
        kernel: &'a Kernel,
        family: Family,
        capture: &'a Capture,
    ) -> Result<Self, LaunchError> {
        let packet = &capture.header.packet;
        let items: u128 = packet.workgroup.map(u128::from).iter().product();
        if items > LARGEST_WORKGROUP.into()
            || packet.lds_bytes > family.core().lds_bytes()
            || packet.scratch_bytes > LARGEST_SCRATCH
        {
            return Err(LaunchError(
                "its capture has a launch that no GPU can run".into(),
            ));
        }
        let launch = Launch {
            workgroup_size: packet.workgroup,
            workgroups: [0, 1, 2].map(|axis| packet.grid[axis].div_ceil(packet.workgroup[axis])),
            dynamic_lds: packet.lds_bytes.saturating_sub(kernel.descriptor.lds_bytes),
            args: Vec::new(),
        };
        Ok(Self {
            kernel,
            family,
            launch,
            buffers: Vec::new(),
            owners: Vec::new(),
            explicit_bytes: vec![(0, capture.arguments.clone())],
            capture: Some(capture),
        })
    }

    pub fn packet(&self) -> DispatchPacket {
        let Launch {
            workgroup_size,
            workgroups,
            ..
        } = self.launch;
        let described = || DispatchPacket {
            dimensions: self.dimensions() as u8,
            workgroup: workgroup_size,
            grid: [0, 1, 2].map(|axis| workgroup_size[axis] * workgroups[axis]),
            scratch_bytes: self.kernel.descriptor.scratch_bytes
                + DYNAMIC_STACK * u32::from(self.kernel.metadata.uses_dynamic_stack),
            lds_bytes: self.lds_bytes(),
            ..DispatchPacket::default()
        };
        DispatchPacket {
            arguments: KERNEL_ARGUMENTS,
            ..self
                .capture
                .map_or_else(described, |capture| capture.header.packet)
        }
    }

    /// Why the runtime would refuse this launch.
    fn objection(&self) -> Option<String> {
        let metadata = &self.kernel.metadata;
        let (size, grid) = (
            spelled(self.launch.workgroup_size),
            spelled(self.launch.workgroups),
        );
        let items: u128 = self
            .launch
            .workgroup_size
            .iter()
            .map(|&n| u128::from(n))
            .product();
        let most = metadata
            .max_flat_workgroup_size
            .unwrap_or(LARGEST_WORKGROUP)
            .min(LARGEST_WORKGROUP);
        let lds = u64::from(self.kernel.descriptor.lds_bytes) + u64::from(self.launch.dynamic_lds);
        let fits = |axis: usize| {
            self.launch.workgroups[axis]
                .checked_mul(self.launch.workgroup_size[axis])
                .is_some_and(|items| items > 0)
        };
        Some(match metadata.reqd_workgroup_size {
            Some(required) if required != self.launch.workgroup_size => {
                format!(
                    "it was compiled for the workgroup size {}, not {size}",
                    spelled(required)
                )
            }
            _ if items == 0 || items > most.into() => {
                format!(
                    "its workgroup takes 1 to {most} work-items, but the size {size} has {items}"
                )
            }
            _ if !(0..3).all(fits) => {
                format!(
                    "a grid of {grid} workgroups is empty, or has 2^32 or more work-items on an axis"
                )
            }
            _ if lds > self.family.core().lds_bytes().into() => format!(
                "{lds} bytes of static and dynamic LDS are more than this processor's {}; lower --dynamic-lds",
                self.family.core().lds_bytes()
            ),
            _ => return None,
        })
    }

    pub fn holds(&self, chosen: &[[u32; 3]]) -> Result<(), LaunchError> {
        let grid = self.launch.workgroups;
        match chosen
            .iter()
            .find(|id| id.iter().zip(grid).any(|(&id, count)| id >= count))
        {
            Some(&id) => Err(LaunchError(format!(
                "a grid of {} workgroups has no workgroup {}; they count from 0",
                spelled(grid),
                spelled(id)
            ))),
            None => Ok(()),
        }
    }

    /// Fresh memory, which takes at most `most_bytes`.
    pub fn memory<'m>(&'m self, object: &'m CodeObject, most_bytes: u64) -> Sparse<'m> {
        let mut bytes = Vec::new();
        let mut put = |address: u64, data: &[u8]| {
            let start = (address - DISPATCH_PACKET) as usize;
            // Scalar loads are widened past the last argument.
            bytes.resize(bytes.len().max(start + data.len() + 64), 0);
            bytes[start..][..data.len()].copy_from_slice(data);
        };
        put(
            DISPATCH_PACKET,
            self.packet().words().map(u32::to_le_bytes).as_flattened(),
        );
        put(QUEUE + 64, &SHARED_APERTURE.to_le_bytes());
        put(QUEUE + 68, &PRIVATE_APERTURE.to_le_bytes());
        put(
            KERNEL_ARGUMENTS
                + u64::from(self.kernel.descriptor.kernarg_bytes).min(LARGEST_ARGUMENTS),
            &[],
        );
        for (offset, data) in self.argument_bytes() {
            put(KERNEL_ARGUMENTS + u64::from(offset), &data);
        }
        Sparse::new(object, &self.buffers, self.capture, &bytes, most_bytes)
    }

    pub fn grid<'g>(&'g self, program: &'g Program, memory: &'g dyn Memory) -> Grid<'g> {
        let placement = Placement {
            code_base: self.capture.map_or(0, |capture| capture.header.code_base),
            packet: DISPATCH_PACKET,
            queue: QUEUE,
        };
        Grid::of_packet(&self.packet(), placement, program, self.kernel, memory)
    }

    /// The address and the description of an argument's buffer.
    pub fn buffer(&self, argument: usize) -> Option<(u64, &Buffer)> {
        let index = self
            .owners
            .iter()
            .position(|owner| *owner == (argument, None))?;
        Some((buffer_address(index), &self.buffers[index]))
    }

    /// The buffer whose region holds an address, in words, with the offset there and its size.
    pub fn describe(&self, address: u64) -> Option<(String, i64, Option<u64>)> {
        if let Some(capture) = self.capture {
            return self.describe_captured(capture, address);
        }
        let (index, offset) = buffer_at(address)?;
        let &(argument, field) = self.owners.get(index)?;
        Some((
            self.name_of(argument, field),
            offset,
            self.buffers[index].bytes,
        ))
    }

    fn name_of(&self, argument: usize, field: Option<u32>) -> String {
        let name = argument_names(self.kernel)[argument].map(|name| format!(" ({name})"));
        let field = field.map(|offset| format!("the pointer at {offset} in "));
        format!(
            "{}argument {}{}",
            field.unwrap_or_default(),
            argument + 1,
            name.unwrap_or_default()
        )
    }

    /// An allocation may hold several arguments' buffers. That of the nearest pointer is meant.
    fn describe_captured(
        &self,
        capture: &Capture,
        address: u64,
    ) -> Option<(String, i64, Option<u64>)> {
        let allocation = capture.header.allocation_near(address)?;
        let fields = explicit_arguments(self.kernel)
            .enumerate()
            .flat_map(|(index, declared)| {
                let bytes = capture
                    .arguments
                    .get(declared.offset as usize..)
                    .unwrap_or_default();
                let words = bytes.as_chunks().0.iter().take(declared.size as usize / 8);
                (0..).step_by(8).zip(words).map(move |(field, word)| {
                    (
                        u64::from_le_bytes(*word),
                        index,
                        (declared.size > 8).then_some(field),
                    )
                })
            });
        let within = fields.filter(|(pointer, ..)| allocation.contains(pointer));
        let nearest = within.min_by_key(|(pointer, ..)| address.wrapping_sub(*pointer));
        let (start, words) = match nearest {
            Some((pointer, argument, field)) => (pointer, self.name_of(argument, field)),
            None => (
                allocation.start,
                format!("the memory at {:#x}", allocation.start),
            ),
        };
        Some((
            words,
            address.wrapping_sub(start) as i64,
            Some(allocation.end - start),
        ))
    }

    /// In words, an address at which there is no memory.
    pub fn beyond(&self, space: Space, address: u64) -> String {
        match (space, self.describe(address)) {
            (Space::Lds, _) => format!(
                "LDS at {}, and the launch has {} bytes",
                address as i32,
                self.lds_bytes()
            ),
            (Space::Scratch, _) => format!(
                "scratch at {}, and a lane has {} bytes",
                address as i32,
                self.packet().scratch_bytes
            ),
            (_, Some((name, offset, _))) if self.lacks(address) => {
                format!("byte {offset} of {name}, which the capture lacks; raise --capture-limit")
            }
            (_, Some((name, offset, Some(bytes)))) if (0..bytes as i64 - 16).contains(&offset) => {
                format!("byte {offset} of {name}, which is not aligned for it")
            }
            (_, Some((name, offset, Some(bytes)))) => {
                format!("byte {offset} of {name}, which has {bytes} bytes")
            }
            (_, Some((name, offset @ ..0, None))) => {
                format!("byte {offset} of {name}, before its start")
            }
            (_, Some((name, offset, None))) => {
                format!("byte {offset} of {name}, which is not aligned for it")
            }
            _ if is_runtime(address) => {
                "memory that only a runtime provides, as for printf or malloc".into()
            }
            _ if self.lacks(address) => format!(
                "address {address:#x}, where the capture has no memory: either no pointer leads there, or it is the host's"
            ),
            _ => format!("address {address:#x}, which lies in no buffer"),
        }
    }

    fn lacks(&self, address: u64) -> bool {
        self.capture.is_some_and(|capture| {
            let is_saved = capture
                .parts_from(address)
                .next()
                .is_some_and(|it| it.0.contains(&address));
            !is_saved && capture.header.may_have_had(address)
        })
    }

    /// In words, why a wave has halted at an instruction.
    pub fn reason(&self, halt: Halt, at: &Location) -> String {
        halt.reason(at, |space, address| self.beyond(space, address))
    }

    pub fn wave_size(&self) -> u32 {
        self.kernel.descriptor.wave_size()
    }

    pub fn waves(&self) -> u32 {
        self.launch
            .workgroup_size
            .iter()
            .product::<u32>()
            .div_ceil(self.wave_size())
    }

    /// The last workgroup on an axis may have fewer.
    pub fn waves_of(&self, id: [u32; 3]) -> u32 {
        let DispatchPacket {
            workgroup, grid, ..
        } = self.packet();
        let size =
            [0, 1, 2].map(|axis| (grid[axis] - id[axis] * workgroup[axis]).min(workgroup[axis]));
        size.iter().product::<u32>().div_ceil(self.wave_size())
    }

    pub fn lds_bytes(&self) -> u32 {
        self.kernel.descriptor.lds_bytes + self.launch.dynamic_lds
    }

    pub fn dimensions(&self) -> u32 {
        let used = |axis: &usize| {
            self.launch.workgroups[*axis] > 1 || self.launch.workgroup_size[*axis] > 1
        };
        (0..3).rfind(used).map_or(1, |axis| axis as u32 + 1)
    }

    /// Each argument's offset and bytes.
    fn argument_bytes(&self) -> impl Iterator<Item = (u32, Vec<u8>)> {
        let hidden = self.kernel.metadata.args.iter().filter_map(|declared| {
            let bytes = self
                .hidden(declared.value_kind.strip_prefix("hidden_")?)?
                .to_le_bytes();
            Some((
                declared.offset,
                bytes.into_iter().take(declared.size as usize).collect(),
            ))
        });
        self.explicit_bytes.iter().cloned().chain(hidden)
    }

    fn hidden(&self, kind: &str) -> Option<u64> {
        let on_axis = kind.rsplit_once('_').and_then(|(name, axis)| {
            Some((name, ["x", "y", "z"].iter().position(|&a| a == axis)?))
        });
        let is_for_the_host = [
            "hostcall_buffer",
            "printf_buffer",
            "heap_v1",
            "default_queue",
        ]
        .contains(&kind);
        if self.capture.is_some()
            && !is_for_the_host
            && !kind.ends_with("_base")
            && kind != "queue_ptr"
        {
            return None;
        }
        Some(match (kind, on_axis) {
            (_, Some(("block_count", axis))) => self.launch.workgroups[axis].into(),
            (_, Some(("group_size", axis))) => self.launch.workgroup_size[axis].into(),
            (_, Some(("remainder" | "global_offset", _))) => 0,
            ("grid_dims", _) => self.dimensions().into(),
            ("dynamic_lds_size", _) => self.launch.dynamic_lds.into(),
            ("shared_base", _) => SHARED_APERTURE.into(),
            ("private_base", _) => PRIVATE_APERTURE.into(),
            ("queue_ptr", _) => QUEUE,
            ("none", _) => return None,
            _ => RUNTIME,
        })
    }
}
