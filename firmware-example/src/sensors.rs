//! Made-up sensors, since QEMU has none. They give the same readings on every run and target.

use crate::station::{Climate, Event, IMU_RATE, Imu};

/// The ticks at which something knocks against the station.
const KNOCKS: [u32; 3] = [1700, 3150, 5020];

/// A station on a mast that sways.
#[derive(Default)]
pub struct Sensors {
    tick: u32,
    seed: u32,
}

impl Sensors {
    /// The station at its first tick.
    pub const fn new() -> Self {
        Self { tick: 0, seed: 0 }
    }

    fn now(&self) -> u64 {
        u64::from(self.tick) * u64::from(1_000_000 / IMU_RATE)
    }

    /// From `-reach` to `reach`, more often near zero.
    fn noise(&mut self, reach: i32) -> i32 {
        self.seed = self.seed.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        let (a, b) = ((self.seed >> 24) as i32, (self.seed >> 16 & 0xff) as i32);
        (a - b) * (reach + 1) / 256
    }

    /// Moves time on by one tick, and samples.
    pub fn imu(&mut self) -> Imu {
        self.tick += 1;
        let phase = (self.tick % 800) as i32 - 400;
        let (tilt, turning) = (phase.abs() - 200, 40 * phase.signum());
        let since_knock = KNOCKS.iter().filter_map(|&knock| self.tick.checked_sub(knock)).min();
        let shake = 6 + since_knock.map_or(0, |ticks| 3000i32.unbounded_shr(ticks / 6));
        Imu {
            t: self.now(),
            accel: [tilt, -tilt / 3, 8197].map(|level| (level + self.noise(shake)) as i16),
            gyro: [turning / 3, turning, -2].map(|level| (level + self.noise(shake / 2)) as i16),
        }
    }

    /// Samples the air.
    pub fn climate(&mut self) -> Climate {
        let second = self.tick / IMU_RATE;
        let tenths = 214 + second as i32 / 4 + self.noise(1);
        let humidity = (second % 11 != 7).then_some(48 - (second / 10) as u8);
        Climate { t: self.now(), temperature: tenths as f32 / 10.0, humidity }
    }

    /// What happened in this tick, if anything.
    pub fn event(&self) -> Option<Event<'static>> {
        let (alarm, message) = match KNOCKS
            .iter()
            .find_map(|&knock| self.tick.checked_sub(knock).filter(|&ticks| ticks <= 60))?
        {
            0 => (true, "shock detected on the mast"),
            60 => (false, "mast is steady again"),
            _ => return None,
        };
        Some(Event { t: self.now(), alarm, message })
    }
}
