//! A hash for values that are stored, so it must never change.

/// 64-bit FNV-1a, with a last mixing step so that the high bits depend on the last bytes too.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    let hash = bytes.iter().fold(0xcbf2_9ce4_8422_2325, step);
    hash ^ (hash << 32)
}
