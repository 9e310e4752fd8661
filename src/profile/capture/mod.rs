//! Saves launches with their arguments and memory, from inside the application.
//!
//! ROCr loads the tool library for this through its own tool interface, so no SDK is needed. `queues`
//! puts two barriers before a chosen launch. Between them the `taker` thread makes a `snapshot`, so
//! the application waits only while many are pending. With an engine, `swap` has the runtime load code with
//! probes, and two more barriers after the launch let the thread read what its `probing` has left.

mod hsa;
pub mod post;
mod probing;
mod queues;
mod request;
mod snapshot;
mod swap;
mod symbols;
mod taker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;

use self::probing::{Route, Run};
pub use self::request::Request;
use self::symbols::Symbols;
pub use self::symbols::is_the_runtimes;
use self::taker::{Order, Taker};
use super::collector::{Filter, rank, warn};
use super::numbering::{Kind, Numbering};
use super::runtime::loaded;
use crate::base::os::guest;
use crate::recording::dispatch::{DispatchPacket, in_ranges};
use crate::recording::store::capture::{Header, Shelf};
use crate::sys::hsa::ApiTable;

/// From the runtime's start to its end.
static SESSION: Mutex<Option<Arc<Session>>> = Mutex::new(None);

struct Session {
    request: Request,
    filter: Filter,
    shelf: Shelf,
    seen: Mutex<(Symbols, Numbering)>,
    taker: Taker,
}

/// ROCr's way into the library. With false, it is left out.
///
/// # Safety
///
/// Only ROCr may call it, with its table.
#[cfg_attr(feature = "tool-library", unsafe(export_name = "OnLoad"))]
#[allow(dead_code, unsafe_code, reason = "only the tool library exports it")]
pub unsafe extern "C" fn on_load(table: &ApiTable) -> bool {
    let started = harmless(|| match Session::start() {
        Ok(session) => session,
        Err(error) => {
            warn(format_args!(
                "no launch is captured, and the application runs on: {error}"
            ));
            None
        }
    });
    let Some(session) = started else {
        return false;
    };
    let has_engine = session.request.engine.is_some();
    *SESSION.lock() = Some(session);
    // SAFETY: the caller vouches for the table.
    unsafe {
        hsa::read(table);
        loaded::watch(table);
        queues::watch(table);
        if has_engine {
            swap::watch(table);
        }
    }
    true
}

#[cfg_attr(feature = "tool-library", unsafe(export_name = "OnUnload"))]
#[allow(dead_code, unsafe_code, reason = "only the tool library exports it")]
pub extern "C" fn on_unload() {
    SESSION
        .lock()
        .take()
        .inspect(|session| session.taker.stop());
}

/// A fault of ours must not end the application.
fn harmless<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()?
}

impl Session {
    fn start() -> Result<Option<Arc<Self>>, Box<dyn std::error::Error>> {
        let is_chosen = |it: &Request| in_ranges(&it.filters.ranks, rank().unwrap_or(0));
        let Some(request) = Request::from_environment()?.filter(is_chosen) else {
            return Ok(None);
        };
        let session = Arc::new(Self {
            filter: Filter::new(&request.filters)?,
            shelf: Shelf::new(&request.workload, &request.job),
            seen: Mutex::default(),
            taker: Taker::default(),
            request,
        });
        let own = session.clone();
        guest::spawn_with_signals_blocked("rocpmc-capture", move || own.taker.serve(&own))?;
        Ok(Some(session))
    }

    /// What to save of a launch, if it is chosen.
    fn choose(&self, packet: DispatchPacket, route: Route) -> Option<Order> {
        let code = loaded::holding(packet.descriptor)?;
        let (symbols, numbering) = &mut *self.seen.lock();
        let kernel = symbols.kernel_at(&code, packet.descriptor)?;
        let kind = Kind {
            kernel: kernel.name.clone(),
            code_hash: code.hash().to_owned(),
            shape: packet.shape(),
            gpu: 0,
        };
        let numbers = numbering.next(kind, &self.request.filters, &self.filter);
        (numbers.is_selected && !is_the_runtimes(&kernel.symbol)).then_some(())?;
        let promise = guest::ignoring_size_limit(|| self.shelf.promise(&kernel.name));
        let promise =
            promise.map_err(|error| warn(format_args!("a launch is not captured: {error}")));
        Some(Order {
            header: Header {
                symbol: kernel.symbol.clone(),
                code_hash: code.hash().to_owned(),
                code_base: code.base,
                pid: std::process::id(),
                dispatch_id: numbers.dispatch_id,
                argument_bytes: kernel.argument_bytes.into(),
                packet,
                ..Header::default()
            },
            promise: promise.ok()?,
            run: kernel.copy.and_then(|copy| {
                Run::plan(&copy, code.base, &packet, route, self.request.most_bytes)
            }),
            code,
        })
    }
}
