//! The power supply of a simulated medium.

/// What a write or an erase leaves behind when it is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tear {
    /// Random bits.
    Garbage,
    /// What looks untouched, or erased, and is not.
    Blank,
    /// Something that reads differently each time, and often as if it had been completed.
    Unstable,
    /// Something that cannot be read.
    Unreadable,
}

impl Tear {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Garbage, Self::Blank, Self::Unstable, Self::Unreadable];
}

/// Counts writes and erases, and fails during one of them.
#[derive(Clone, Debug, Default)]
pub struct Power {
    /// The steps so far.
    pub steps: u64,
    /// The step to cut, and how.
    pub cut: Option<(u64, Tear)>,
}

impl Power {
    /// Starts a step, and says how it is torn if this is the one.
    pub fn step(&mut self) -> Option<Tear> {
        self.steps += 1;
        self.cut.filter(|cut| cut.0 + 1 == self.steps).map(|cut| cut.1)
    }

    /// Whether the cut has come.
    pub fn is_off(&self) -> bool {
        self.cut.is_some_and(|cut| cut.0 < self.steps)
    }
}
