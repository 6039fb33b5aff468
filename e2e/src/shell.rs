//! Command lines as a user types them, for the install scripts, Helm and kubectl.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;

use crate::{process::scratch, tools::repository};

/// Runs from the root of the checkout, and reaches no cluster but that of its kubeconfig.
pub struct Shell {
    kubeconfig: PathBuf,
    folder: PathBuf,
}

impl Shell {
    pub fn new(kubeconfig: &Path) -> Self {
        Self { kubeconfig: kubeconfig.to_owned(), folder: scratch("shell") }
    }

    pub fn without_cluster() -> Self {
        Self::new(Path::new("/dev/null"))
    }

    /// Returns the standard output.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        match self.try_run(line) {
            Ok(output) => output,
            Err(errors) => panic!("`{line}` failed:\n{errors}"),
        }
    }

    /// Returns the standard error of a command that must fail.
    #[track_caller]
    pub fn fails(&self, line: &str) -> String {
        self.try_run(line).expect_err("the command succeeded")
    }

    /// The objects that a command prints as YAML.
    #[track_caller]
    pub fn objects(&self, line: &str) -> Vec<Value> {
        let mut objects = vpa_api::yaml::read(&self.run(line)).unwrap();
        objects.retain(Value::is_object);
        objects
    }

    pub fn try_run(&self, line: &str) -> Result<String, String> {
        let mut command = Command::new("bash");
        command.args(["-euo", "pipefail", "-c", line]).current_dir(repository("")).stdin(Stdio::null());
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.folder.join("cache"));
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// Writes a file, such as chart values, and returns its path.
    pub fn file(&self, name: &str, contents: impl ToString) -> String {
        let path = self.folder.join(name);
        fs::write(&path, contents.to_string()).unwrap();
        path.display().to_string()
    }

    /// Every object of the kinds that an install makes, with a version that changes when its spec does.
    pub fn inventory(&self) -> Vec<String> {
        let list = |kinds: &str, version: &str| {
            let row = format!(
                "{{.kind}}/{{.metadata.name}} {{.metadata.uid}} {{.metadata.labels}} {{.metadata.{version}}}"
            );
            self.run(&format!(
                r#"kubectl get {kinds} -A -o jsonpath='{{range .items[*]}}{row}{{"\n"}}{{end}}'"#
            ))
        };
        let rbac = "serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings";
        let rows = list("crds,deployments,poddisruptionbudgets", "generation")
            + &list(&format!("{rbac},services,secrets,mutatingwebhookconfigurations"), "resourceVersion")
            + &list("leases", "name");
        rows.lines()
            .filter(|row| row.contains("vpa") || row.contains("verticalpod"))
            .map(Into::into)
            .collect()
    }
}
