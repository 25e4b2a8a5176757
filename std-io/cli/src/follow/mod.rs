//! `silt follow`.

#[derive(clap::Args)]
pub struct Follow {}

impl Follow {
    pub fn run(self) -> anyhow::Result<crate::Outcome> {
        anyhow::bail!("this command is not built yet")
    }
}
