//! The only module that calls `serde_yaml`, which is no longer developed.

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct YamlError(#[from] serde_yaml::Error);

/// One YAML document that Kubernetes reads back as `value`.
pub fn write(value: &Value) -> Result<String, YamlError> {
    // Kubernetes reads YAML 1.1, where a bare Off means false; serde_yaml writes 1.2.
    Ok(serde_yaml::to_string(value)?.replace("- Off\n", "- 'Off'\n"))
}

/// Every document of a YAML file, without the empty ones.
pub fn read(text: &str) -> Result<Vec<Value>, YamlError> {
    let documents = serde_yaml::Deserializer::from_str(text).map(Value::deserialize);
    Ok(documents.filter(|document| !matches!(document, Ok(Value::Null))).collect::<Result<_, _>>()?)
}
