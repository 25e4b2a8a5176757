//! `silt schema`.

#[derive(clap::Args)]
pub struct Schema {}

impl Schema {
    pub fn run(self) -> anyhow::Result<crate::Outcome> {
        anyhow::bail!("this command is not built yet")
    }
}
