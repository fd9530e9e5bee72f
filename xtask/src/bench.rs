//! `cargo xtask bench`.

pub fn run(_args: &[String]) -> anyhow::Result<()> {
    anyhow::bail!("this command is not written yet")
}
