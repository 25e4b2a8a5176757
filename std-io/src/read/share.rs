//! Sharing brief pieces of work among threads that are kept for it, as starting one would take longer.

use std::sync::{Arc, Mutex, PoisonError};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::parallel::cores;

/// The threads, if they can be started.
fn helpers() -> Option<Arc<ThreadPool>> {
    static KEPT: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut kept = KEPT.try_lock().ok()?;
    // A forked process has none of its parent's threads.
    std::mem::forget(kept.take_if(|(process, _)| *process != std::process::id()));
    if kept.is_none() {
        let pool = ThreadPoolBuilder::new().num_threads(cores().max(2) - 1).build().ok()?;
        *kept = Some((std::process::id(), pool.into()));
    }
    kept.as_ref().map(|(_, pool)| pool.clone())
}

/// Does `work` on each item, on this thread and up to `threads - 1` others, each with a state of its
/// own. The results come in the order of the items.
pub fn share<T: Send, S: Default, R: Send>(
    items: impl ExactSizeIterator<Item = T> + Send,
    threads: usize,
    state: &mut S,
    work: impl Fn(&mut S, T) -> R + Sync,
) -> Vec<R> {
    let threads = threads.min(items.len());
    let Some(pool) = (threads > 1).then(helpers).flatten() else {
        return items.map(|item| work(state, item)).collect();
    };
    let mut results: Vec<_> = (0..items.len()).map(|_| None).collect();
    let items = Mutex::new(items.zip(&mut results));
    let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = |state: &mut S| {
        std::iter::from_fn(next).for_each(|(item, result)| *result = Some(work(state, item)))
    };
    pool.in_place_scope(|scope| {
        (1..threads).for_each(|_| scope.spawn(|_| work(&mut S::default())));
        work(state);
    });
    drop(items);
    results.into_iter().flatten().collect()
}
