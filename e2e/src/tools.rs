//! Where the programs and files that the tests need are found.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

/// The Kubernetes release that tests use unless they name another. `e2e/install-tools.sh` pins its patch.
pub const KUBERNETES: &str = "1.34";

/// A path in the checkout.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// The folder that holds a release's servers: `$K8S_BIN` for the default one, else where the install script puts it.
pub fn kubernetes(release: &str) -> PathBuf {
    let named = folder("K8S_BIN").filter(|_| release == KUBERNETES);
    let folder = named.unwrap_or_else(|| repository(&format!(".tools/{release}/bin")));
    let remedy = format!("run e2e/install-tools.sh {release}");
    assert!(folder.join("kube-apiserver").exists(), "no kube-apiserver in {}: {remedy}", folder.display());
    folder
}

/// One of our programs: from `$VPA_BIN`, else from the build that this process is part of.
pub fn binary(name: &str) -> PathBuf {
    let folder = folder("VPA_BIN").unwrap_or_else(|| {
        let this = env::current_exe().unwrap();
        this.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).unwrap().to_owned()
    });
    assert!(folder.join(name).exists(), "no {name} in {}: run cargo build --workspace", folder.display());
    folder.join(name)
}

/// One of upstream's programs, from `$UPSTREAM_BIN`.
pub fn upstream(name: &str) -> PathBuf {
    folder("UPSTREAM_BIN").expect("set UPSTREAM_BIN to a folder of upstream's three binaries").join(name)
}

/// The objects in a YAML file.
pub fn read_yaml(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    vpa_api::yaml::read(&text).unwrap()
}

fn folder(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
