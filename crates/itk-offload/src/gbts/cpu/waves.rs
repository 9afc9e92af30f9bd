//! Short waves of tasks, each of which must follow the last.
//!
//! Between two of rayon's loops its threads may fall asleep, and a short wave feels the time to wake
//! them. So here each thread takes task after task, and waits awake.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread;

use rayon::prelude::*;

/// Counts a task as done even if it panics, so that nobody waits for ever.
struct CountOnDrop<'a>(&'a AtomicUsize);

impl Drop for CountOnDrop<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Release);
    }
}

/// Runs each task once all those of the earlier waves are done, and gives the results in any order.
/// No task is taken after one has failed.
///
/// Tasks are taken in order, so a thread waits only for others that are at work. `run` must
/// therefore not enter rayon's pool, where its thread could take up a later task.
pub(super) fn in_waves<T: Sync, R: Send, E: Send>(
    waves: impl Iterator<Item = impl Iterator<Item = T>>,
    run: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let mut tasks = Vec::new();
    for wave in waves {
        let n_earlier = tasks.len();
        tasks.extend(wave.map(|task| (n_earlier, task)));
    }
    let (n_taken, n_done) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let next_result = || {
        let (n_earlier, task) = tasks.get(n_taken.fetch_add(1, Relaxed))?;
        let _done = CountOnDrop(&n_done);
        while n_done.load(Acquire) < *n_earlier {
            thread::yield_now();
        }
        Some(run(task).inspect_err(|_| n_taken.store(tasks.len(), Relaxed)))
    };
    (0..rayon::current_num_threads().min(tasks.len()))
        .into_par_iter()
        .with_max_len(1)
        .flat_map_iter(|_| std::iter::from_fn(&next_result))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::panic;

    use super::*;

    /// Twenty waves of fifty tasks, numbered through, on more threads than most machines have.
    fn run_numbered(
        run: impl Fn(&usize) -> Result<usize, usize> + Sync,
    ) -> Result<Vec<usize>, usize> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(24).build();
        let waves = (0..20).map(|wave| 50 * wave..50 * (wave + 1));
        pool.unwrap().install(|| in_waves(waves, &run))
    }

    #[test]
    fn each_task_runs_once_and_after_the_earlier_waves() {
        let n_finished = AtomicUsize::new(0);
        let mut found = run_numbered(|&task| {
            assert_eq!(n_finished.load(Relaxed) / 50, task / 50);
            thread::yield_now();
            n_finished.fetch_add(1, Relaxed);
            Ok(task)
        })
        .unwrap();
        found.sort_unstable();
        assert!(found.into_iter().eq(0..1000));
    }

    #[test]
    fn an_error_ends_the_work() {
        let found = run_numbered(|&task| {
            assert!(task < 200);
            if task == 70 { Err(task) } else { Ok(task) }
        });
        assert_eq!(found, Err(70));
    }

    #[test]
    fn a_panic_leaves_nobody_waiting() {
        let run = || run_numbered(|&task| Ok(task.checked_sub(1).unwrap()));
        assert!(panic::catch_unwind(run).is_err());
    }
}
