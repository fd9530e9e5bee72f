//! Counter-based random numbers: each depends on its key alone, and never on what was drawn before.

/// Derives the key of one part of a seeded job, such as a training step or a sample.
pub fn key(seed: u64, part: u64) -> u64 {
    mix(mix(seed).wrapping_add(part))
}

/// SplitMix64's step.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// The number in [0, 1) that decides one step of one sample.
pub(crate) fn uniform(seed: u64, sample: u32, step: usize) -> f32 {
    (key(key(seed, sample.into()), step as u64) >> 40) as f32 / (1 << 24) as f32
}
