//! Writing names from the cluster into queries so that they stay text.

/// `label="value"`.
pub fn is(label: &str, value: &str) -> String {
    format!("{label}={}", quote(value))
}

/// `label=~"a|b"`, matching exactly the values given.
pub fn is_any<'a>(label: &str, values: impl IntoIterator<Item = &'a str>) -> String {
    let values: Vec<_> = values.into_iter().map(escape_regex).collect();
    format!("{label}=~{}", quote(&values.join("|")))
}

pub fn is_ignoring_case(label: &str, value: &str) -> String {
    format!("{label}=~{}", quote(&format!("(?i){}", escape_regex(value))))
}

/// A pod's label key as Prometheus spells it.
pub fn sanitize(key: &str) -> String {
    key.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// PromQL takes Go's escapes, which include all that JSON's writer uses.
fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn escape_regex(text: &str) -> String {
    let escape = |c: char| (c.is_ascii_punctuation() && !"-_".contains(c)).then_some('\\');
    text.chars().flat_map(|c| escape(c).into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_string_or_widen_its_pattern() {
        assert_eq!(is("owner_name", r#"x"} or up{a="\"#), r#"owner_name="x\"} or up{a=\"\\""#);
        assert_eq!(is_any("pod", ["web-1.a", ".*"]), r#"pod=~"web-1\\.a|\\.\\*""#);
    }
}
