//! Reads, works and collects at once, in order and in bounded memory.

use std::sync::mpsc::sync_channel;
use std::thread;

use crate::Result;

/// Deals `items` to the workers in turn, and hands their results to `collect` in the items' order.
///
/// The items are read on a thread of their own, and each worker has one. A worker holds at most
/// three items: waiting, in hand and done. The error is the first in the items' order, so it does
/// not depend on timing.
pub(super) fn run<T: Send, U: Send>(
    items: impl Iterator<Item = Result<T>> + Send,
    workers: Vec<impl FnMut(T) -> Result<U> + Send>,
    mut collect: impl FnMut(U) -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let (mut inboxes, mut outboxes) = (Vec::new(), Vec::new());
        for (number, mut work) in workers.into_iter().enumerate() {
            let ((inbox, queue), (done, outbox)) = (sync_channel::<Result<T>>(1), sync_channel(1));
            let serve = move || {
                queue
                    .iter()
                    .try_for_each(|item| done.send(item.and_then(&mut work)).ok())
            };
            named(format!("stream {number}"))
                .spawn_scoped(scope, serve)
                .map_err(no_thread)?;
            inboxes.push(inbox);
            outboxes.push(outbox);
        }
        let deal = move || {
            for (item, inbox) in items.zip(inboxes.iter().cycle()) {
                let has_failed = item.is_err();
                if inbox.send(item).is_err() || has_failed {
                    break;
                }
            }
        };
        named("reader".to_owned())
            .spawn_scoped(scope, deal)
            .map_err(no_thread)?;
        // Returning drops the outboxes, which stops the workers and then the reader.
        let mut results = outboxes
            .iter()
            .cycle()
            .map_while(|outbox| outbox.recv().ok());
        results.try_for_each(|result| collect(result?))
    })
}

fn named(name: String) -> thread::Builder {
    thread::Builder::new().name(name)
}

fn no_thread(cause: std::io::Error) -> crate::Error {
    crate::Error::settings(format!(
        "cannot start a thread: {cause}; ask for fewer --streams"
    ))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::time::Duration;

    use super::*;
    use crate::Error;

    #[test]
    fn results_keep_their_order_and_reading_stays_close_ahead() {
        let n_read = AtomicUsize::new(0);
        let items = (0..200).map(|_| Ok(n_read.fetch_add(1, SeqCst)));
        let work = |item: usize| {
            thread::sleep(Duration::from_micros(item as u64 * 37 % 200));
            Ok(item)
        };
        let mut seen = Vec::new();
        let collect = |item| {
            assert!(n_read.load(SeqCst) <= item + 3 * 4 + 2);
            seen.push(item);
            Ok(())
        };
        run(items, vec![work; 4], collect).unwrap();
        assert_eq!(seen, (0..200).collect::<Vec<_>>());
    }

    #[test]
    fn the_first_error_in_order_stops_an_endless_input() {
        let work = |item: u64| match item {
            5 => {
                thread::sleep(Duration::from_millis(20));
                Err(Error::settings("five"))
            }
            6 => Err(Error::settings("six")),
            _ => Ok(()),
        };
        let error = run((0..).map(Ok), vec![work; 4], |()| Ok(())).unwrap_err();
        assert_eq!(error.to_string(), "five");
    }
}
