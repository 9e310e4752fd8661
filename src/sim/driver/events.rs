//! The driver's events, on which the runtime's threads sleep, and the pulse that wakes the queues.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// The runtime has room for as many mailboxes.
const MOST_SIGNAL_EVENTS: u32 = 4096;

#[derive(Default)]
struct Event {
    /// Counts from 1 how often it was raised.
    age: u64,
    is_raised: bool,
    resets_itself: bool,
    is_signal: bool,
    waiters: u32,
}

#[derive(Default)]
pub struct Events {
    all: Mutex<BTreeMap<u32, Event>>,
    changed: Condvar,
}

/// An event that a thread waits for.
pub struct Awaited {
    pub id: u32,
    /// The age at which the thread last saw it, or 0 if it does not count. It is brought up to date.
    pub age: u64,
}

impl Events {
    pub fn create(&self, is_signal: bool, resets_itself: bool) -> Option<u32> {
        let mut all = self.all.lock();
        let mut ids = match is_signal {
            true => 1..MOST_SIGNAL_EVENTS,
            false => 1 << 30..u32::MAX,
        };
        let id = ids.find(|id| !all.contains_key(id))?;
        let event = Event {
            age: 1,
            resets_itself,
            is_signal,
            ..Event::default()
        };
        all.insert(id, event);
        Some(id)
    }

    pub fn destroy(&self, id: u32) {
        self.all.lock().remove(&id);
        self.changed.notify_all();
    }

    pub fn raise(&self, id: u32) {
        if let Some(event) = self.all.lock().get_mut(&id) {
            event.age += 1;
            event.is_raised = !event.resets_itself || event.waiters == 0;
            if event.waiters > 0 {
                self.changed.notify_all();
            }
        }
    }

    pub fn reset(&self, id: u32) {
        if let Some(event) = self.all.lock().get_mut(&id) {
            event.is_raised = false;
        }
    }

    /// Returns whether they came in time, or `None` if one of them is gone.
    pub fn wait(&self, awaited: &mut [Awaited], wants_all: bool, most: Duration) -> Option<bool> {
        let (deadline, mut all) = (Instant::now() + most, self.all.lock());
        awaited
            .iter()
            .all(|one| all.contains_key(&one.id))
            .then_some(())?;
        let seen = Vec::from_iter(awaited.iter().filter_map(|one| {
            let event = all.get_mut(&one.id)?;
            event.waiters += 1;
            let is_missed = event.is_signal && one.age != 0 && one.age != event.age;
            let has_come = event.is_raised || is_missed;
            event.is_raised &= !event.resets_itself;
            Some(if has_come { 0 } else { event.age })
        }));
        let outcome = loop {
            let ages = awaited.iter().zip(&seen);
            let come = ages.map(|(one, seen)| Some(usize::from(all.get(&one.id)?.age != *seen)));
            match come.sum::<Option<usize>>() {
                None => break None,
                Some(count) if count == seen.len() || count > 0 && !wants_all => break Some(true),
                _ if self.changed.wait_until(&mut all, deadline).timed_out() => break Some(false),
                _ => {}
            }
        };
        for one in awaited {
            if let Some(event) = all.get_mut(&one.id) {
                event.waiters = event.waiters.saturating_sub(1);
                if outcome == Some(true) && event.is_signal && one.age != 0 {
                    one.age = event.age;
                }
            }
        }
        outcome
    }
}

/// The runtime fills rings and sets signals with plain stores, so a queue has to look again and again.
/// A beat only makes it look sooner.
#[derive(Default)]
pub struct Pulse {
    beats: Mutex<u64>,
    beaten: Condvar,
}

impl Pulse {
    const SHORTEST_REST: Duration = Duration::from_micros(20);
    const LONGEST_REST: Duration = Duration::from_millis(2);

    pub fn beat(&self) {
        *self.beats.lock() += 1;
        self.beaten.notify_all();
    }

    pub fn wait_for<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            let before = *self.beats.lock();
            if let Some(found) = look() {
                return found;
            }
            let mut beats = self.beats.lock();
            if *beats == before {
                let rest = (start.elapsed() / 4).clamp(Self::SHORTEST_REST, Self::LONGEST_REST);
                self.beaten.wait_for(&mut beats, rest);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_come(events: &Events, id: u32, age: u64) -> (Option<bool>, u64) {
        let mut awaited = [Awaited { id, age }];
        (
            events.wait(&mut awaited, false, Duration::ZERO),
            awaited[0].age,
        )
    }

    #[test]
    fn a_waiter_that_counts_ages_misses_no_event_that_another_has_taken() {
        let events = Events::default();
        let id = events.create(true, true).unwrap();
        assert_eq!(has_come(&events, id, 1), (Some(false), 1));
        events.raise(id);
        assert_eq!(has_come(&events, id, 0), (Some(true), 0));
        assert_eq!(has_come(&events, id, 0), (Some(false), 0));
        assert_eq!(has_come(&events, id, 1), (Some(true), 2));
        events.destroy(id);
        assert_eq!(has_come(&events, id, 2).0, None);
    }
}
