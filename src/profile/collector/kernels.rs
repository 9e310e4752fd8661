//! The application's kernels. The SDK gives a kernel a new id on each GPU and at each load; here
//! they are one [`Kernel`].

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};

use super::code::{CodeObject, Identity};
use super::filter::Filter;
use super::schedule::Sites;
use crate::base::digest::code_hash;
use crate::recording::dispatch::{Registers, kernel_display_name};

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Symbol {
    pub name: String,
    pub kernarg_bytes: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub registers: Registers,
}

pub struct Kernel {
    pub symbol: Symbol,
    pub code: &'static CodeObject,
    /// Most kernels of a library never run, so this waits for a launch.
    running: OnceLock<&'static Running>,
}

/// A kernel that has been launched.
pub struct Running {
    pub kernel: &'static Kernel,
    pub name: Cow<'static, str>,
    /// Whether the filters on names let it through.
    pub is_selected: bool,
    /// It waits for other kernels, and so must not be serialized.
    pub is_collective: bool,
    /// Shared by all kernels of this name, such as the variants that an autotuner builds.
    pub launches: &'static AtomicU64,
    pub sites: Mutex<Sites>,
}

pub struct Kernels {
    filter: &'static Filter,
    keep_images: bool,
    by_id: RwLock<HashMap<u64, &'static Kernel>>,
    /// A later kernel may take over the address of one that was unloaded.
    by_address: RwLock<HashMap<u64, &'static Kernel>>,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    /// With what its offsets lack to its addresses.
    code_by_id: HashMap<u64, (&'static CodeObject, u64)>,
    code: HashMap<&'static Identity, &'static CodeObject>,
    kernels: HashMap<(&'static Identity, &'static Symbol), &'static Kernel>,
    launches_by_name: HashMap<String, &'static AtomicU64>,
}

impl Kernels {
    pub fn new(filter: &'static Filter, keep_images: bool) -> Self {
        Self {
            filter,
            keep_images,
            by_id: RwLock::default(),
            by_address: RwLock::default(),
            loaded: Mutex::default(),
        }
    }

    pub fn load(&self, code_object_id: u64, uri: &str, bias: u64) -> &'static CodeObject {
        let new = CodeObject::new(uri, self.keep_images);
        let mut loaded = self.loaded.lock();
        let code = loaded.code.get(&new.identity).copied();
        let code = code.unwrap_or_else(|| keep(new));
        loaded.code.insert(&code.identity, code);
        loaded.code_by_id.insert(code_object_id, (code, bias));
        code
    }

    pub fn code(&self, code_object_id: u64) -> Option<(&'static CodeObject, u64)> {
        self.loaded.lock().code_by_id.get(&code_object_id).copied()
    }

    pub fn register(&self, kernel_id: u64, code_object_id: u64, symbol: Symbol) -> &'static Kernel {
        let code = self
            .code(code_object_id)
            .map_or_else(|| self.load(code_object_id, "", 0), |it| it.0);
        let mut loaded = self.loaded.lock();
        let known: &HashMap<(&Identity, &Symbol), &'static Kernel> = &loaded.kernels;
        let kernel = known.get(&(&code.identity, &symbol)).copied();
        let kernel = kernel.unwrap_or_else(|| {
            keep(Kernel {
                symbol,
                code,
                running: OnceLock::new(),
            })
        });
        let key = (&code.identity, &kernel.symbol);
        loaded.kernels.insert(key, kernel);
        self.by_id.write().insert(kernel_id, kernel);
        kernel
    }

    /// Packets name a kernel by the address of its descriptor.
    pub fn place(&self, address: u64, kernel: &'static Kernel) {
        self.by_address.write().insert(address, kernel);
    }

    pub fn launched_at(&self, address: u64) -> Option<&'static Running> {
        let kernel = self.by_address.read().get(&address).copied()?;
        Some(self.running(kernel))
    }

    pub fn launched(&self, kernel_id: u64) -> &'static Running {
        let kernel = self.by_id.read().get(&kernel_id).copied();
        self.running(kernel.unwrap_or_else(|| self.register_unknown(kernel_id)))
    }

    fn running(&self, kernel: &'static Kernel) -> &'static Running {
        kernel.running.get_or_init(|| {
            let name = kernel_display_name(&kernel.symbol.name);
            let mut loaded = self.loaded.lock();
            let launches = loaded.launches_by_name.entry(name.to_string());
            keep(Running {
                kernel,
                is_selected: self.filter.selects_kernel(&name),
                is_collective: self.filter.is_collective(&name),
                name,
                launches: launches.or_insert_with(|| keep(AtomicU64::new(0))),
                sites: Mutex::default(),
            })
        })
    }

    /// The SDK gives the id 0 to a kernel whose loading it has not seen.
    fn register_unknown(&self, kernel_id: u64) -> &'static Kernel {
        const NO_CODE_OBJECT: u64 = u64::MAX;
        let symbol = Symbol {
            name: "(unknown kernel)".into(),
            ..Symbol::default()
        };
        self.register(kernel_id, NO_CODE_OBJECT, symbol)
    }
}

impl Kernel {
    /// May read a file. Without the code, a hash of the symbol's facts after an `s` still tells
    /// most rebuilds apart.
    pub fn code_hash(&self) -> String {
        if let Some(contents) = self.code.contents() {
            return contents.hash.clone();
        }
        let symbol = &self.symbol;
        let Registers {
            vgprs,
            agprs,
            sgprs,
        } = symbol.registers;
        let sizes = [symbol.kernarg_bytes, symbol.lds_bytes, symbol.scratch_bytes];
        let registers = [vgprs, agprs, sgprs].map(Option::unwrap_or_default);
        let numbers = sizes.into_iter().chain(registers);
        let facts = numbers
            .flat_map(u32::to_le_bytes)
            .chain(symbol.name.bytes());
        format!("s{}", &code_hash(&facts.collect::<Vec<u8>>())[1..])
    }

    /// May read a file.
    pub fn registers(&self, arch: &str) -> Registers {
        let reported = self.symbol.registers;
        // SDK 1.0 has no case for gfx950: it miscounts the VGPRs and never finds an AGPR.
        if arch != "gfx950" || reported.agprs != Some(0) {
            return reported;
        }
        let contents = self.code.contents();
        let decoded = contents.and_then(|code| code.gfx950_registers.get(&self.symbol.name));
        Registers {
            vgprs: decoded.map(|registers| registers.vgprs),
            agprs: decoded.map(|registers| registers.agprs),
            ..reported
        }
    }
}

fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn symbol(vgprs: u32) -> Symbol {
        Symbol {
            name: "_Z4copyv.kd".into(),
            registers: Registers {
                vgprs: Some(vgprs),
                agprs: Some(0),
                sgprs: Some(16),
            },
            ..Symbol::default()
        }
    }

    fn kernels() -> Kernels {
        Kernels::new(keep(Filter::default()), false)
    }

    #[test]
    fn one_kernel_has_many_ids_and_its_variants_share_their_launch_numbers() {
        let kernels = kernels();
        for (id, vgprs) in [(1, 8), (2, 8), (3, 64)] {
            kernels.load(id, &format!("memory://1#offset=0x{id}&size=4"), 0);
            kernels.register(id, id, symbol(vgprs));
        }
        let [first, again, variant] = [1, 2, 3].map(|id| kernels.launched(id));
        assert_eq!(first.name, "copy()");
        assert!(std::ptr::eq(first, again));
        assert_ne!(first.kernel.code_hash(), variant.kernel.code_hash());
        assert!(std::ptr::eq(first.launches, variant.launches));
    }

    #[test]
    fn a_kernel_that_was_never_announced_is_still_recorded() {
        assert_eq!(kernels().launched(0).name, "(unknown kernel)");
    }

    #[test]
    fn without_its_code_a_gfx950_kernel_has_no_vector_register_counts() {
        let kernel = kernels().register(1, 1, symbol(64));
        assert_eq!(kernel.registers("gfx942").vgprs, Some(64));
        let expected = Registers {
            sgprs: Some(16),
            ..Registers::default()
        };
        assert_eq!(kernel.registers("gfx950"), expected);
    }
}
