//! `silt plot`.

#[derive(clap::Args)]
pub struct Plot {}

impl Plot {
    pub fn run(self) -> anyhow::Result<crate::Outcome> {
        anyhow::bail!("this command is not built yet")
    }
}
