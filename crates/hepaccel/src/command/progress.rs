//! Shows progress: a bar on a terminal, and plain lines in a batch job's log.

use std::io::{IsTerminal, stderr};
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hepaccel::{Monitor, Progress};
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use super::tell;

const BAR_STEPS: u64 = 1000;
const BAR_INTERVAL: Duration = Duration::from_millis(200);
/// Lines come at doubling intervals up to the last, so that a long job's log stays short.
const LINE_INTERVALS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];

/// The bar goes when the monitor is dropped.
pub fn monitor() -> Monitor {
    let bar = stderr()
        .is_terminal()
        .then(|| ProgressBar::new(BAR_STEPS).with_finish(ProgressFinish::AndClear));
    let start = Instant::now();
    let due = Mutex::new(if bar.is_some() {
        BAR_INTERVAL
    } else {
        LINE_INTERVALS[0]
    });
    Monitor::new(move |progress| {
        let elapsed = start.elapsed();
        if let Some(mut due) = due.lock().ok().filter(|due| elapsed >= **due) {
            let text = describe(progress, elapsed);
            if let Some(bar) = &bar {
                draw(bar, progress.fraction, text);
                *due = elapsed + BAR_INTERVAL;
            } else {
                tell(format_args!("progress: {text}"));
                *due = elapsed + elapsed.min(LINE_INTERVALS[1]);
            }
        }
        ControlFlow::Continue(())
    })
}

fn draw(bar: &ProgressBar, fraction: Option<f64>, text: String) {
    let template = fraction.map_or("{spinner} {wide_msg}", |_| "[{bar:24}] {wide_msg}");
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    bar.set_style(style.progress_chars("=> "));
    bar.set_message(text);
    bar.set_position((fraction.unwrap_or(0.0) * BAR_STEPS as f64) as u64);
    bar.tick();
}

fn describe(progress: &Progress, elapsed: Duration) -> String {
    let rate = progress.done as f64 / elapsed.as_secs_f64();
    let mut text = format!("{} {}, {rate:.1} a second", progress.done, progress.unit);
    if let Some(fraction) = progress
        .fraction
        .filter(|&fraction| fraction > 1e-6 && fraction <= 1.0)
    {
        let left = HumanDuration(elapsed.mul_f64((1.0 - fraction) / fraction));
        text += &format!(", {:.0} %, {left} to go", 100.0 * fraction);
    }
    if !progress.detail.is_empty() {
        text += &format!("; {}", progress.detail);
    }
    text
}
