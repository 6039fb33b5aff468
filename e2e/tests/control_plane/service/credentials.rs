//! Logins work through a proxy, and are never shown.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    thread,
};

use e2e::{prelude::*, tools};

fn kubeconfig(path: &std::path::Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Whether the program succeeded, and its standard error.
fn run(test: &Test, program: &str, arguments: &str, kubeconfig: &str) -> (bool, String) {
    let path = test.folder.join("edited.kubeconfig");
    fs::write(&path, kubeconfig).unwrap();
    let mut command = Command::new(tools::binary(program));
    command.env_clear().args(arguments.split(' ')).arg(format!("--kubeconfig={}", path.display()));
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn no_daemon_logs_its_token_or_key_at_the_highest_verbosity() {
    let test = Test::new();
    let daemons = test.start_each(|launch| launch.flags("--v=10"));
    crate::right_sizing::assert_right_sizes(&test, "web");
    let key = daemons.webhook.webhook.as_ref().unwrap().identity.key.serialize_pem();
    for daemon in daemons.each() {
        let (log, login) = (daemon.log(), kubeconfig(&daemon.account.kubeconfig));
        assert!(log.contains("TRACE"));
        assert!(
            !log.contains(login.text("/users/0/user/token")) && !log.contains(key.lines().nth(1).unwrap())
        );
    }
}

#[test]
fn a_login_that_cannot_be_used_is_explained_and_not_quoted() {
    let test = Test::new();
    let with = |pointer, value| {
        let mut file = kubeconfig(&test.plane.kubeconfig());
        put(&mut file, pointer, value);
        file.to_string()
    };
    let plug_in = |script| {
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script]});
        with("/users/0/user", json!({"exec": exec}))
    };
    let cases = [
        (plug_in("echo hunter2; exit 3"), "the credential plug-in failed with exit status: 3"),
        (plug_in("echo 'status: [hunter2'"), "the credential plug-in printed no ExecCredential"),
        (
            with("/clusters/0/cluster/proxy-url", "ftp://ann:hunter2@127.0.0.1:9".into()),
            "must begin with http://",
        ),
        ("users: [{user: {token: hunter2".into(), "it is not a valid kubeconfig"),
    ];
    for (file, cause) in cases {
        for (program, arguments) in [("updater", "--address=127.0.0.1:0"), ("kubectl-vpa", "status")] {
            let (succeeded, log) = run(&test, program, arguments, &file);
            assert!(!succeeded && log.contains(cause) && !log.contains("hunter2"), "{program}: {log}");
        }
    }
}

#[test]
fn the_api_server_is_reached_through_a_proxy_that_wants_a_login() {
    let test = Test::new();
    let mut file = kubeconfig(&test.plane.kubeconfig());
    let server = file.text("/clusters/0/cluster/server").replace("https://", "");
    let proxy = TcpListener::bind(e2e::runtime::LOOPBACK).unwrap();
    let url = format!("http://ann:hunter2@{}", proxy.local_addr().unwrap());
    put(&mut file, "/clusters/0/cluster/proxy-url", url.into());
    let (sender, heads) = std::sync::mpsc::channel();
    thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            sender.send(lines.take_while(|line| !line.is_empty()).collect::<String>()).ok();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&server).unwrap();
            for ends in [[&client, &server], [&server, &client]] {
                let [mut from, mut to] = ends.map(|end| end.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    let (succeeded, log) = run(&test, "kubectl-vpa", "status", &file.to_string());
    assert!(succeeded, "{log}");
    assert!(heads.try_recv().unwrap().contains("Basic YW5uOmh1bnRlcjI="));
}
