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

/// A number in [0, 1) for one sample. Each is uniform, and those of any number of first samples
/// are spread evenly: van der Corput's sequence, shuffled and scrambled as Owen does.
pub fn stratified(seed: u64, sample: u32) -> f64 {
    // Each bit flips or not, as the bits above it decide.
    let scramble = |bits: u32, seed: u64| {
        let flip = |bit: u64| (key(key(seed, bit), u64::from(bits) >> (bit + 1)) as u32 & 1) << bit;
        (0..32).fold(bits, |bits, bit| bits ^ flip(bit))
    };
    let shuffled = scramble(sample, key(seed, 0));
    f64::from(scramble(shuffled.reverse_bits(), key(seed, 1))) / 4_294_967_296.0
}

#[cfg(test)]
mod tests {
    #[test]
    fn stratified_numbers_fill_every_stratum_and_are_unbiased() {
        for seed in 0..20 {
            let mut strata: Vec<u32> =
                (0..32).map(|sample| (super::stratified(seed, sample) * 32.0) as u32).collect();
            strata.sort_unstable();
            assert_eq!(strata, (0..32).collect::<Vec<_>>());
        }
        let mean = (0..4000).map(|seed| super::stratified(seed, 3)).sum::<f64>() / 4000.0;
        assert!((mean - 0.5).abs() < 0.02, "{mean}");
    }
}
