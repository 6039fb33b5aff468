//! Just enough WebDriver to use a page in headless Chromium.

use e2e::{
    prelude::*,
    process::{Port, Process, scratch},
    runtime::block_on,
};
use http_body_util::BodyExt;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use std::{net::TcpStream, path::Path, process::Command};

pub struct Browser {
    session: String,
    _driver: (Process, Port),
}

impl Browser {
    pub fn open(page: &Path) -> Self {
        let (port, folder) = (Port::reserve(), scratch("browser"));
        let mut driver = Command::new("chromedriver");
        let driver = Process::spawn(driver.arg(format!("--port={}", port.number)), &folder.join("log"));
        eventually("chromedriver listens", || TcpStream::connect(port.address()).is_ok());

        let mut flags = vec!["--headless", "--disable-gpu", "--disable-quic", "--disable-component-update"];
        // Chromium refuses to sandbox itself as root.
        flags.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let capabilities = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}});
        let sessions = format!("http://{}/session", port.address());
        let session = format!("{sessions}/{}", send("POST", &sessions, &capabilities).text("/sessionId"));
        send("POST", &format!("{session}/url"), &json!({"url": format!("file://{}", page.display())}));
        Self { session, _driver: (driver, port) }
    }

    /// What a reader sees of each match of a CSS selector.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let text = |element| send("GET", &format!("{element}/text"), &Value::Null).text("").to_owned();
        self.elements(selector).into_iter().map(text).collect()
    }

    pub fn click(&self, selector: &str) {
        send("POST", &format!("{}/click", self.elements(selector)[0]), &json!({}));
    }

    pub fn type_into(&self, selector: &str, keys: &str) {
        send("POST", &format!("{}/value", self.elements(selector)[0]), &json!({"text": keys}));
    }

    fn elements(&self, selector: &str) -> Vec<String> {
        let query = json!({"using": "css selector", "value": selector});
        let found = send("POST", &format!("{}/elements", self.session), &query);
        let url = |element: &Value| {
            format!("{}/element/{}", self.session, element.text("/element-6066-11e4-a52e-4f735466cecf"))
        };
        found.items("").iter().map(url).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // After a failure, the browser ends with the test process.
        if !std::thread::panicking() {
            send("DELETE", &self.session, &Value::Null);
        }
    }
}

fn send(method: &str, url: &str, body: &Value) -> Value {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let request = http::Request::builder().method(method).uri(url).body(body).unwrap();
    block_on(async {
        let response = Client::builder(TokioExecutor::new()).build_http().request(request).await.unwrap();
        let is_success = response.status().is_success();
        let mut answer: Value =
            serde_json::from_slice(&response.collect().await.unwrap().to_bytes()).unwrap();
        assert!(is_success, "{method} {url}: {answer}");
        answer["value"].take()
    })
}
