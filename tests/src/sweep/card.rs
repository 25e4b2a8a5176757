//! A card under the sweep.

use embedded_sdmmc::Block;
use fastrand::Rng;
use siltlog::{Reader, Salvage};
use siltlog_core::storage::card::{Card, Files};

use super::{IDENTITY, Rig};
use crate::card::{Noon, SdCard};
use crate::power::{Power, Tear};
use crate::workload::{BUFFER_LEN, Boot, Model};

/// Files on a card.
#[derive(Clone)]
pub struct CardRig {
    /// The card.
    pub card: SdCard,
    /// The files that the firmware asks for.
    pub files: Files<'static>,
    model: Model,
}

impl CardRig {
    /// A card that has only been formatted.
    pub fn new(card: SdCard, len: u32, count: u32) -> Self {
        Self { card, files: Files { prefix: "LOG", len, count }, model: Model::default() }
    }

    /// Checks what can be recovered from the card's image, with no help from its file system.
    pub fn check_image(&self) -> Result<(), String> {
        let mut log = Vec::new();
        let recovered =
            Salvage::from_bytes(self.card.image()).and_then(|salvage| salvage.write(0, &mut log));
        self.model.check(recovered.and_then(|_| Reader::from_bytes(log)), 0)
    }
}

impl Rig for CardRig {
    fn power_up(&mut self, cut: Option<(u64, Tear)>, seed: u64) {
        let state = self.card.state.get_mut();
        (state.power, state.rng) = (Power { steps: 0, cut }, Rng::with_seed(seed));
    }

    fn run(&mut self, boot: Boot) -> u64 {
        let mut stage = [Block::new(), Block::new(), Block::new()];
        let mounted =
            Card::mount(&self.card, Noon, self.files, IDENTITY, &mut stage, &mut [0; BUFFER_LEN]);
        let finished = mounted.ok().and_then(|(mut card, config)| {
            self.model.run(boot, config, &mut card, |_, _| Some(()))
        });
        let power = &self.card.state.get_mut().power;
        assert_eq!(finished.is_none(), power.is_off(), "only a cut may stop the firmware");
        power.steps
    }

    fn check(&mut self) -> Result<(), String> {
        let files = self
            .card
            .files()
            .map_err(|error| error.to_string())?
            .into_iter()
            .map(|(_, content)| Reader::from_bytes(content));
        // A file whose only sector is torn holds no log yet.
        let logs = files.filter(|log| {
            !matches!(log, Err(siltlog::Error::Blank | siltlog::Error::NotALog { .. }))
        });
        self.model.check(logs.collect::<Result<Vec<_>, _>>().and_then(Reader::concat), 0)
    }
}
