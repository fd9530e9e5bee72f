//! Refuses work that cannot fit in this computer's memory, before any of it is allocated.

use anyhow::{Result, ensure};
use decoder::{Config, Device, Target};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

pub const SMALLER_TASK: &str = "make the task's model or its batch smaller";

/// `remedy` says how to need less.
pub fn require(bytes: f64, remedy: &str) -> Result<()> {
    let memory = MemoryRefreshKind::everything();
    let system = System::new_with_specifics(RefreshKind::nothing().with_memory(memory));
    let installed = system.cgroup_limits().map_or(system.total_memory(), |it| it.total_memory);
    let (needed, most) = (bytes / 1e9, (installed + system.total_swap()) as f64 / 1e9);
    ensure!(
        needed <= most,
        "this needs about {needed:.1} GB of memory, and the computer has {most:.1}: {remedy}"
    );
    // Reserving touches no page, and fails under a limit such as `ulimit -v`.
    let mut reserved = Vec::<u8>::new();
    let granted = reserved.try_reserve_exact(bytes as usize).is_ok();
    drop(std::hint::black_box(reserved));
    ensure!(
        granted,
        "this needs about {needed:.1} GB of memory, which the system denies: {remedy}"
    );
    Ok(())
}

/// Refuses a task by its shape alone: its weights, and a batch of examples that fill the context.
pub fn require_task(config: &Config, batch: usize, device: &Device) -> Result<()> {
    config.check()?;
    let slots = config.slots();
    let weights: f64 = slots.iter().map(|slot| slot.shape[0] as f64 * slot.shape[1] as f64).sum();
    // The starting bundle and a checkpoint, and on the CPU the weights in use, their gradients
    // and a moment too.
    let copies = if matches!(device, Device::Cpu) { 5.0 } else { 2.0 };
    let row = size_of::<u32>() * config.fields.len() + size_of::<Target>();
    let examples = batch as f64 * (config.positions * row) as f64;
    require(4.0 * copies * weights + examples, SMALLER_TASK)
}
