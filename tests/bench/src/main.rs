//! Measures siltlog beside its peers, and prints Markdown. Run it with `cargo xtask bench`.

mod convert;
mod corpus;
mod device;
mod flash;
mod flight;
mod python;
mod report;
mod scale;
mod seek;
mod size;
mod sleep;
mod speed;
mod text;
mod wear;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let folder = PathBuf::from(arguments.next().context("name the folder of tables")?);
    if folder.as_os_str() == scale::CHILD {
        return scale::child(arguments);
    }
    if folder.as_os_str() == text::CHILD {
        return text::child(arguments);
    }
    let mut parts: Vec<_> = arguments.collect();
    if parts.is_empty() {
        parts = [
            "size", "device", "flash", "wear", "flight", "sleep", "speed", "convert", "text",
            "python", "seek", "scale",
        ]
        .map(Into::into)
        .into();
    }
    let tables = corpus::load(&folder)?;
    parts.iter().try_for_each(|part| match part.as_str() {
        "size" => size::report(&tables),
        "device" => device::report(&tables),
        "flash" => device::report_flash(),
        "wear" => wear::report(&tables),
        "flight" => flight::report(&tables),
        "sleep" => sleep::report(&tables),
        "seek" => seek::report(&tables),
        "scale" => scale::report(&tables),
        "speed" => speed::report(&tables),
        "convert" => convert::report(&tables),
        "python" => python::report(&tables),
        "text" => text::report(&tables),
        other => bail!("there is no benchmark named {other:?}"),
    })
}
