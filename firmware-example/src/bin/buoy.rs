//! Runs the buoy for six hours, with a reset for each minute's sleep, and then uses the radio.
//! Its flash is `flash.bin`, which `silt` reads as it is. Packets go to `uplink.bin`, each after its
//! length, and a receipt comes from `downlink.bin`.
#![cfg_attr(target_os = "none", no_std, no_main)]

firmware_example::console!();
firmware_example::needs_a_board!();

#[cfg(target_os = "none")]
mod program {
    use embedded_io::{ErrorKind, Read, Write};
    use firmware_example::board::{HostFile, HostFlash, exit};
    use firmware_example::buoy::{Radio, wake};

    const MINUTES_BETWEEN_LINKS: u32 = 360;

    struct Files;

    impl Radio for Files {
        fn send(&mut self, packet: &[u8]) {
            if let Ok(mut file) = HostFile::append(c"uplink.bin") {
                let _ = file.write_all(&[packet.len() as u8]).and_then(|()| file.write_all(packet));
            }
        }

        fn receive<'a>(&mut self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
            let len = HostFile::open(c"downlink.bin").ok()?.read(buffer).ok()?;
            Some(&buffer[..len])
        }
    }

    /// The real-time clock is a file too.
    fn next_minute() -> Result<u32, ErrorKind> {
        let mut minute = [0; 4];
        if let Ok(mut clock) = HostFile::open(c"clock.bin") {
            clock.read(&mut minute)?;
        }
        let minute = u32::from_le_bytes(minute);
        HostFile::create(c"clock.bin")?.write_all(&(minute + 1).to_le_bytes()).map(|()| minute)
    }

    #[cortex_m_rt::entry]
    fn main() -> ! {
        let (Ok(minute), Ok(flash)) = (next_minute(), HostFlash::open(c"flash.bin")) else {
            exit(Err("the files cannot be opened"))
        };
        let has_link = (minute + 1).is_multiple_of(MINUTES_BETWEEN_LINKS);
        match wake(flash, minute, has_link.then_some(&mut Files)) {
            Ok(()) if !has_link => cortex_m::peripheral::SCB::sys_reset(),
            ended => exit(ended),
        }
    }
}
