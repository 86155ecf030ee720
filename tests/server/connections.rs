//! Both versions of HTTP, and clients that are slow or silent.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use futures::future::join_all;
use serde_json::Value;

use crate::clients::{Http2, Tls, promising, sending, tcp, until_closed};
use crate::fixture::{bytes, cluster, metric, needing, serve};
use crate::support::{Podfit, assert_mentions};

#[test]
fn one_http1_connection_carries_probes_and_reviews() {
    let podfit = serve();
    let review = bytes(&needing("tape"));
    let probes = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\nGET /readyz HTTP/1.1\r\nHost: a\r\n\r\n";
    let replies =
        until_closed(sending(&podfit, &[probes, &*promising(review.len()), &review].concat()));
    assert_eq!(replies.matches("HTTP/1.1 200 OK").count(), 3, "{replies}");
    assert_mentions(&replies, &["content-type: application/json", r#""allowed":false"#]);
    assert_eq!(podfit.status("/validate"), Some(405));
    assert_eq!(podfit.status("/metrics"), Some(404));
}

#[tokio::test]
async fn http2_streams_get_their_own_answers() {
    let podfit = serve();
    let client = Http2::connect(&podfit).await;
    let reviews: Vec<_> = (0..60).map(|i| needing(["ssd", "tape"][i % 2])).collect();
    let replies =
        join_all(reviews.iter().map(|r| client.clone().post("/validate", bytes(r)))).await;
    for (i, (status, body)) in replies.into_iter().enumerate() {
        assert_eq!(status, 200, "{body}");
        let response = &serde_json::from_str::<Value>(&body).unwrap()["response"];
        assert_eq!(response["uid"], reviews[i].body["request"]["uid"]);
        assert_eq!(response["allowed"], i % 2 == 0);
    }
    assert_mentions(&client.post("/mutate", bytes(&reviews[0])).await.1, &["JSONPatch"]);
}

#[tokio::test]
async fn http2_bodies_that_wait_their_turn_do_not_stall_the_connection() {
    let podfit = serve();
    // This promise takes the whole budget for the largest bodies.
    let _hog = sending(&podfit, &[promising(40 << 20), vec![b' '; 39 << 20]].concat());
    let client = Http2::connect(&podfit).await;
    let waiting: Vec<_> = (0..8)
        .map(|_| tokio::spawn(client.clone().post("/validate", vec![b' '; 9 << 20])))
        .collect();
    for _ in 0..20 {
        assert_eq!(client.clone().post("/validate", bytes(&needing("ssd"))).await.0, 200);
    }
    let mut large = needing("ssd");
    large.body["padding"] = " ".repeat(3 << 20).into();
    assert_eq!(client.clone().post("/validate", bytes(&large)).await.0, 200);
    assert!(waiting.iter().all(|request| !request.is_finished()));
}

#[test]
fn hundreds_of_slow_and_idle_clients_time_out_and_block_no_one() {
    let podfit = serve();
    let many = |bytes: &[u8]| (0..100).map(|_| sending(&podfit, bytes)).collect::<Vec<_>>();
    let before_handshake: Vec<_> = (0..100).map(|_| tcp(&podfit)).collect();
    let (silent, in_headers) = (many(b""), many(b"POST /validate HTTP/1.1\r\nHost:"));
    let before_body = many(&promising(1000));
    // Together these are more than the budget for bodies of their size, and fill its last gaps.
    let sizes = std::iter::repeat_n(250 << 10, 70).chain(std::iter::repeat_n(33 << 10, 10));
    let in_body: Vec<_> = sizes
        .chain(std::iter::repeat_n(1 << 10, 40))
        .map(|size| sending(&podfit, &[promising(size + 1), vec![b' '; size]].concat()))
        .collect();

    let mut review = needing("tape");
    review.body["padding"] = " ".repeat(4 << 10).into();
    for _ in 0..20 {
        podfit.validate(&review).denied(&["disk=tape"]);
    }

    before_handshake.into_iter().for_each(|socket| assert_eq!(until_closed(socket), ""));
    silent.into_iter().chain(in_headers).for_each(|tls| assert_eq!(until_closed(tls), ""));
    for stream in before_body {
        assert_mentions(&until_closed(stream), &["408", "did not arrive within 10 s"]);
    }
    for reply in in_body.into_iter().map(until_closed) {
        assert!(reply.starts_with("HTTP/1.1 408") || reply.starts_with("HTTP/1.1 503"), "{reply}");
    }
    assert!(metric(&podfit, r#"podfit_bad_requests_total{code="408"}"#) >= 100.0);
    // The budget has come back.
    review.body["padding"] = " ".repeat(200 << 10).into();
    podfit.validate(&review).denied(&["disk=tape"]);
}

fn probe(mut stream: Tls) -> Tls {
    stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n").unwrap();
    let mut reply = [0; 1024];
    let length = stream.read(&mut reply).unwrap();
    assert!(reply[..length].starts_with(b"HTTP/1.1 200"));
    stream
}

/// Opens `count` idle connections in each of `rounds`. One that was open before them is used only
/// between rounds and must last; then new ones must be served.
fn survives_idle_connections(
    podfit: &Podfit,
    (rounds, count): (usize, usize),
    open: fn(&Podfit) -> TcpStream,
) {
    let (mut idle, mut in_use) = (Vec::new(), probe(sending(podfit, b"")));
    for _ in 0..rounds {
        idle.extend((0..count).map(|_| open(podfit)));
        // Connections are accepted in order, so this answer shows that the server has them all.
        probe(sending(podfit, b""));
        in_use = probe(in_use);
    }
    let review = bytes(&needing("tape"));
    let reply = until_closed(sending(podfit, &[promising(review.len()), review].concat()));
    assert_mentions(&reply, &["disk=tape"]);
    until_closed(idle.swap_remove(0));
}

#[test]
fn more_idle_connections_than_the_server_holds_block_no_one() {
    assert!(rlimit::increase_nofile_limit(8192).unwrap() >= 8192, "this needs 8192 open files");
    survives_idle_connections(&serve(), (1, 4500), tcp);
}

fn with_256_open_files() -> Podfit {
    Podfit::on_snapshot(&cluster(), "{}").restarted(|command| {
        let mut limited = Command::new("sh");
        limited.env_clear().args(["-c", r#"ulimit -n 256 && exec "$0" "$@" 2>/dev/null"#]);
        limited.arg(command.get_program()).args(command.get_args());
        *command = limited;
    })
}

#[test]
fn idle_connections_of_any_sort_cannot_use_up_the_open_files() {
    let podfit = with_256_open_files();
    // The server holds 128. Among those that have asked, the ones used lately are kept.
    survives_idle_connections(&podfit, (6, 50), |podfit| probe(sending(podfit, b"")).sock);
    // No number of silent ones closes it.
    survives_idle_connections(&podfit, (1, 300), |podfit| sending(podfit, b"").sock);
    survives_idle_connections(&podfit, (1, 300), tcp);
}

#[test]
fn connections_that_open_together_at_a_full_server_do_not_close_each_other() {
    let podfit = with_256_open_files();
    let _used: Vec<_> = (0..128).map(|_| probe(sending(&podfit, b""))).collect();
    let new: Vec<_> = (0..20).map(|_| sending(&podfit, b"")).collect();
    for stream in new {
        probe(stream);
    }
}
