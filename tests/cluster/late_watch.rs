//! A real API server whose watch events reach podfit late, while its other answers are prompt.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{fs, thread};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::objects::{HOSTNAME, deployment, namespace, node, one_per, pod};
use crate::support::{
    Answer, ControlPlane, Listener, Options, Podfit, Review, User, agent, eventually, header,
    read_head,
};

/// Forwards one GET, and holds back each piece of a watch for the current `delay`.
fn forward(
    mut socket: TcpStream,
    agent: &ureq::Agent,
    (server, token): (&str, &str),
    delay: &Arc<Mutex<Duration>>,
) -> io::Result<()> {
    let head = read_head(&mut socket)?;
    let target = head.split(' ').nth(1).unwrap();
    // As kubectl does, podfit sends no credentials over plain HTTP.
    let request = agent
        .get(format!("{server}{target}"))
        .header("authorization", format!("Bearer {token}"))
        .header("accept", header(&head, "accept").unwrap_or("application/json"));
    let response = request.call().map_err(io::Error::other)?;
    write!(socket, "HTTP/1.1 {}\r\nConnection: close\r\n\r\n", response.status())?;
    let mut body = response.into_body().into_reader();
    if !target.contains("watch=true") {
        return io::copy(&mut body, &mut socket).map(drop);
    }
    let ((queue, pieces), delay) = (mpsc::channel(), Arc::clone(delay));
    thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(length @ 1..) = body.read(&mut buffer)
            && queue.send((Instant::now() + *delay.lock(), buffer[..length].to_vec())).is_ok()
        {
        }
    });
    pieces.into_iter().try_for_each(|(due, piece)| {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        socket.write_all(&piece)
    })
}

fn ask(podfit: &Podfit, disk: &str) -> Answer {
    let spec = json!({"nodeSelector": {"disk": disk}});
    podfit.validate(&Review::create(&pod("default", "web", spec)))
}

#[test]
#[ignore = "needs K8S_BIN"]
fn a_late_watch_causes_no_denial_and_a_prompt_one_misses_none() {
    let cluster = ControlPlane::start_with(Options::api_only());
    let api = &cluster.api;
    for i in 0..300 {
        api.create(&node(&format!("n{i}"), json!({"disk": "hdd"}))).ok();
        api.create(&pod("default", &format!("p{i}"), json!({}))).ok();
    }
    let kubeconfig = fs::read(cluster.kubeconfig(User::Podfit)).unwrap();
    let mut kubeconfig: Value = serde_json::from_slice(&kubeconfig).unwrap();
    let server = kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap().to_owned();
    let token = kubeconfig["users"][0]["user"]["token"].as_str().unwrap().to_owned();
    let agent = agent(&fs::read_to_string(cluster.folder().join("ca.crt")).unwrap());
    let delay = Arc::new(Mutex::new(Duration::ZERO));
    let shared = Arc::clone(&delay);
    let proxy = Listener::start(move |socket| forward(socket, &agent, (&server, &token), &shared));
    kubeconfig["clusters"][0]["cluster"]["server"] = format!("http://{}", proxy.address).into();
    let path = cluster.folder().join("proxied.kubeconfig");
    fs::write(&path, kubeconfig.to_string()).unwrap();
    let podfit = Podfit::spawn(["--kubeconfig", path.to_str().unwrap()], "{}").ready();

    // Another kind changes before each review, so the node watch is never at the last version.
    for round in 0..10 {
        api.create(&namespace(&format!("other-{round}"))).ok();
        ask(&podfit, "tape").denied(&["disk=tape"]);
        // A denial of replicas rests on the namespace's pods too.
        let web = deployment("default", "web", 301, one_per(HOSTNAME, "web"));
        podfit.validate(&Review::create(&web)).denied(&["301"]);
    }

    // The second delay is past the deadline of a confirmation.
    for (millis, rounds) in [(600, 6), (2500, 2)] {
        *delay.lock() = Duration::from_millis(millis);
        for round in 0..rounds {
            let disk = format!("d{millis}-{round}");
            let labels = json!({"disk": disk});
            match round % 2 {
                0 => api.patch("/api/v1/nodes/n299", &json!({"metadata": {"labels": labels}})).ok(),
                _ => api.create(&node(&disk, labels)).ok(),
            };
            let answer = ask(&podfit, &disk);
            assert!(answer.allowed, "a false denial: {answer:?}");
            eventually("the pod fits", || ask(&podfit, &disk).verdict == "fits");
        }
    }
    eventually("real mistakes are denied", || !ask(&podfit, "tape").allowed);
}
