use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

use super::{checkpoint, vertical_pod_autoscaler};
use crate::yaml;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

#[test]
fn committed_crds_are_what_the_types_generate() {
    for crd in [vertical_pod_autoscaler(), checkpoint()] {
        let plural = crd["spec"]["names"]["plural"].as_str().unwrap();
        let path = repository().join(format!("deploy/chart/definitions/{plural}.yaml"));
        let generated =
            format!("# Generated from vpa-api by `make generate`.\n{}", yaml::write(&crd).unwrap());
        if env::var_os("REGENERATE").is_some() {
            fs::write(&path, &generated).unwrap();
        }
        assert!(
            fs::read_to_string(&path).unwrap() == generated,
            "{plural}.yaml is stale: run `make generate`"
        );
    }
}

#[test]
fn mode_off_is_quoted_so_that_kubernetes_does_not_read_false() {
    let text = yaml::write(&vertical_pod_autoscaler()).unwrap();
    let words: Vec<_> =
        text.lines().map(str::trim).filter(|line| line.len() < 9 && line.contains("Off")).collect();
    assert_eq!(words, ["- 'Off'"; 4]);
    assert_eq!(yaml::read(&text).unwrap(), [vertical_pod_autoscaler()]);
}

#[test]
#[ignore = "needs UPSTREAM_CRDS, the path of upstream 1.7.1's CRD file"]
fn schemas_equal_upstreams_apart_from_wording() {
    let path = env::var("UPSTREAM_CRDS").expect("set UPSTREAM_CRDS to upstream 1.7.1's CRD file");
    let upstream = yaml::read(&fs::read_to_string(repository().join(path)).unwrap()).unwrap();
    for ours in [vertical_pod_autoscaler(), checkpoint()] {
        let name = &ours["metadata"]["name"];
        let theirs = upstream.iter().find(|crd| crd["metadata"]["name"] == *name).expect("both CRDs");
        assert_eq!(differences("spec", &ours["spec"], &theirs["spec"]), [""; 0], "in {name}");
    }
}

fn differences(path: &str, ours: &Value, theirs: &Value) -> Vec<String> {
    let is_wording = |key: &str| {
        ["description", "message", "deprecationWarning"].contains(&key) && !path.ends_with(".properties")
    };
    match (ours, theirs) {
        (Value::Object(left), Value::Object(right)) => left
            .keys()
            .chain(right.keys().filter(|key| !left.contains_key(*key)))
            .filter(|key| !is_wording(key))
            .flat_map(|key| differences(&format!("{path}.{key}"), &ours[key], &theirs[key]))
            .collect(),
        (Value::Array(left), Value::Array(right)) => (0..left.len().max(right.len()))
            .flat_map(|index| differences(&format!("{path}[{index}]"), &ours[index], &theirs[index]))
            .collect(),
        _ if ours == theirs => vec![],
        _ => vec![format!("{path}: ours {ours}, upstream's {theirs}")],
    }
}
