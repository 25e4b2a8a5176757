//! Progress bars. They are drawn on standard error, only if that is a terminal, and only for long work.

use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::terminal::printable;

/// Work that ends sooner shows nothing.
const PATIENCE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Takes the bars off the screen while `write` runs.
pub fn suspend<T>(write: impl FnOnce() -> T) -> T {
    BARS.suspend(write)
}

/// A bar, which is cleared when this is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn rows(label: &str, total: Option<u64>) -> Self {
        Self::start(
            label,
            total,
            if total.is_some() {
                "{msg} {wide_bar} {human_pos} of {human_len} rows, {eta} left"
            } else {
                "{spinner} {msg} {human_pos} rows"
            },
        )
    }

    pub fn bytes(label: &str, total: u64) -> Self {
        Self::start(label, Some(total), "{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")
    }

    /// For output whose length is not known beforehand.
    pub fn written(label: &str) -> Self {
        Self::start(label, None, "{spinner} {msg} {bytes} written, {elapsed}")
    }

    /// For work that does not say how far it has come.
    pub fn busy(label: &str) -> Self {
        Self::start(label, None, "{spinner} {msg} {elapsed}")
    }

    pub fn during<T>(label: &str, work: impl FnOnce() -> T) -> T {
        let _shown = Self::busy(label);
        work()
    }

    fn start(label: &str, total: Option<u64>, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
            .with_style(style)
            .with_message(printable(label).into_owned());
        if !BARS.is_hidden() {
            let later = bar.downgrade();
            std::thread::spawn(move || {
                std::thread::sleep(PATIENCE);
                if let Some(bar) = later.upgrade().filter(|bar| !bar.is_finished()) {
                    BARS.add(bar).enable_steady_tick(TICK);
                }
            });
        }
        Self(bar)
    }
}

impl std::ops::Deref for Progress {
    type Target = ProgressBar;

    fn deref(&self) -> &ProgressBar {
        &self.0
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
