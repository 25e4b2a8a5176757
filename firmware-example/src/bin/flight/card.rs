//! A file that behaves like an SD card at its worst: it is busy for half of every second.

use embedded_io::{ErrorKind, ErrorType, Write};
use firmware_example::board::HostFile;

use crate::clock::{Ticker, now};

pub struct Card {
    pub file: HostFile,
    pub ticker: Ticker,
}

impl ErrorType for Card {
    type Error = ErrorKind;
}

impl embedded_io_async::Write for Card {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        while now() % 1000 < 500 {
            self.ticker.changed().await;
        }
        self.file.write(bytes)
    }

    async fn flush(&mut self) -> Result<(), ErrorKind> {
        self.file.flush()
    }
}
