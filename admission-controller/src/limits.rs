//! What one client can make the webhook hold, and for how long. All are far above real use.

use std::time::Duration;

/// The API server stores no object above 1.5 MiB by default, and a review carries at most two.
pub const REVIEW_BYTES: usize = 5 << 20;
/// The bodies of all reviews in progress.
pub const BYTES_IN_FLIGHT: usize = 64 << 20;
/// Each review counts as at least this much, which also bounds their number.
pub const LEAST_CHARGE: usize = 16 << 10;
pub const HEADER_BYTES: u32 = 32 << 10;
pub const JSON_DEPTH: usize = 100;
/// The API server speaks HTTP/1.1 to a Service, so it needs a connection for each review in progress.
pub const CONNECTIONS: usize = 1024;
/// For the TLS handshake, and again for a review's body.
pub const READ_TIME: Duration = Duration::from_secs(10);
/// Longer than the API server's 90 s, so that it closes first. If we did, a review might be under way.
pub const IDLE_TIME: Duration = Duration::from_secs(120);

/// Whether arrays and objects nest deeper than [`JSON_DEPTH`].
pub fn is_too_deep(json: &[u8]) -> bool {
    let mut depth = 0usize;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'{' | b'[' if depth == JSON_DEPTH => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_counts_brackets_outside_strings() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(!is_too_deep(nested(JSON_DEPTH).repeat(2).as_bytes()));
        assert!(is_too_deep(nested(JSON_DEPTH + 1).as_bytes()));
        assert!(!is_too_deep(format!(r#"["\"{}"]"#, nested(1000)).as_bytes()));
        assert!(is_too_deep(format!(r#"["\\",{}]"#, nested(JSON_DEPTH)).as_bytes()));
    }
}
