//! Which process wrote a file, and whether it still runs.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::digest::digest;

/// Names the set of processes that `/proc` shows: one boot of one machine, in one container.
pub fn machine() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    digest(format!("{boot}{}", namespace.display()), 8)
}

/// When a running process started, in clock ticks since boot. It tells a reused process id apart.
pub fn start_ticks(pid: u32) -> Option<u64> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let (state, threads) = (*fields.first()?, *fields.get(17)?);
    // A process whose main thread left first shows as a zombie while its other threads work.
    let has_ended = matches!(state, "Z" | "X") && matches!(threads, "0" | "1");
    fields.get(19)?.parse().ok().filter(|_| !has_ended)
}

pub fn wall_clock_ns() -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    now.map_or(0, |elapsed| elapsed.as_nanos() as u64)
}

/// A number that no other process picks, even one forked from this one.
pub fn nonce() -> u64 {
    RandomState::new().hash_one((std::process::id(), wall_clock_ns()))
}
