//! Prints the library's log records on standard error, each distinct one once, and the
//! progress bar below them.

use std::collections::HashSet;
use std::io::Write;
use std::sync::{LazyLock, Mutex};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use log::{Level, LevelFilter, Log, Metadata, Record};

/// The active progress bars, which are drawn only on a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

struct StderrLogger {
    program: &'static str,
    /// The lines already printed: a sweep reports the same file many times.
    printed_lines: Mutex<HashSet<String>>,
}

impl Log for StderrLogger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        // Other crates' records are not meant for users.
        ["ortolan", self.program].iter().any(|prefix| metadata.target().starts_with(prefix))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let severity = match record.level() {
            Level::Error => "error: ",
            Level::Warn => "warning: ",
            _ => "",
        };
        let line = format!("{}: {severity}{}\n", self.program, record.args());
        if self
            .printed_lines
            .lock()
            .is_ok_and(|mut printed_lines| printed_lines.insert(line.clone()))
        {
            // With standard error closed the failure cannot be reported.
            let _ = BARS.suspend(|| std::io::stderr().write_all(line.as_bytes()));
        }
    }

    fn flush(&self) {}
}

pub(super) fn install_logger(program: &'static str) {
    if log::set_boxed_logger(Box::new(StderrLogger { program, printed_lines: Mutex::default() }))
        .is_ok()
    {
        log::set_max_level(LevelFilter::Info);
    }
}

/// A progress bar, shown on a terminal unless `--quiet` is given, and removed when dropped.
#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    /// Creates a bar over `step_count` steps, labelled with their `unit`.
    pub fn new(step_count: usize, unit: &'static str) -> Self {
        if log::max_level() < LevelFilter::Info {
            return Self(ProgressBar::hidden());
        }
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}, {eta} left");
        let bar =
            BARS.add(ProgressBar::new(step_count as u64)).with_finish(ProgressFinish::AndClear);
        Self(bar.with_style(style.unwrap_or(ProgressStyle::default_bar())).with_message(unit))
    }

    /// Shows `position` of `step_count` steps, labelled with their `unit`.
    pub fn set_state(&self, position: usize, step_count: usize, unit: &'static str) {
        if position == 0 {
            self.0.reset();
        }
        self.0.set_length(step_count as u64);
        self.0.set_position(position as u64);
        self.0.set_message(unit);
    }

    /// Counts one step.
    pub fn advance(&self) {
        self.0.inc(1);
    }

    /// Removes the bar from the terminal.
    pub fn finish(&self) {
        self.0.finish_and_clear();
    }
}
