//! Turns a type's JSON Schema into the structural OpenAPI schema that a CRD needs.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// The schema of a whole object, with the three fields that every Kubernetes object has.
pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(make_structural)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>().to_value();
    schema["properties"]["apiVersion"] = json!({"type": "string"});
    schema["properties"]["kind"] = json!({"type": "string"});
    schema["properties"]["metadata"] = json!({"type": "object"});
    schema
}

fn make_structural(schema: &mut Schema) {
    schema.remove("title");
    // Readers apply the defaults. One in the schema would be stored, and would then outlive a flag.
    schema.remove("default");
    // An `Option` is a field that may be left out, not one that may be null.
    if let Some(Value::Array(types)) = schema.get("type") {
        let not_null = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
        schema.insert("type".into(), not_null);
    }
    if let Some(Value::Array(choices)) = schema.get("anyOf")
        && let [Value::Object(some), none] = choices.as_slice()
        && none["type"] == "null"
    {
        let some = some.clone();
        schema.remove("anyOf");
        schema.ensure_object().extend(some);
    }
    if schema.get("format").is_some_and(|format| format == "double") {
        schema.remove("format");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// The VPA schema without what `v1` added.
pub fn as_of_v1beta2(mut schema: Value) -> Value {
    let spec = "/properties/spec/properties";
    let update_policy = format!("{spec}/updatePolicy/properties");
    let container_policy = format!("{spec}/resourcePolicy/properties/containerPolicies/items/properties");
    let status = "/properties/status/properties";
    keep(&mut schema, spec, &["targetRef", "updatePolicy", "resourcePolicy"]);
    keep(&mut schema, &update_policy, &["updateMode"]);
    keep(&mut schema, &container_policy, &["containerName", "mode", "minAllowed", "maxAllowed"]);
    remove(&mut schema, status, "observedGeneration");
    remove(&mut schema, &format!("{status}/conditions/items/properties"), "observedGeneration");
    if let Some(mode) = schema.pointer_mut(&format!("{update_policy}/updateMode")) {
        *mode = json!({"type": "string", "enum": ["Off", "Initial", "Recreate", "Auto"]});
    }
    schema
}

fn keep(schema: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(Value::Object(object)) = schema.pointer_mut(pointer) {
        object.retain(|key, _| keys.contains(&key.as_str()));
    }
}

pub fn remove(schema: &mut Value, pointer: &str, key: &str) {
    if let Some(Value::Object(object)) = schema.pointer_mut(pointer) {
        object.remove(key);
    }
}
