//! The load generator.
//! It shares the cores with the server, so it is one thread that only copies bytes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::reviews::Reviews;
use crate::support::provider;
use crate::support::{Certs, PATIENCE, Podfit, Port};
use crate::usage;

/// A server to send reviews to.
pub struct Target {
    address: String,
    tls: Arc<ClientConfig>,
    pid: u32,
}

impl Target {
    pub fn new(port: &Port, certs: &Certs, pid: u32) -> Self {
        let mut roots = RootCertStore::empty();
        let ca = CertificateDer::from_pem_slice(certs.ca_pem.as_bytes()).expect("parse the CA");
        roots.add(ca).expect("trust the CA");
        let tls = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("TLS versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        Self { address: port.address(), tls: tls.into(), pid }
    }

    pub fn podfit(podfit: &Podfit) -> Self {
        Self::new(&podfit.port, &podfit.certs, podfit.process.pid())
    }

    /// Sends one review at a time, in whole batches, until `time` has passed.
    /// A first batch warms up. Gives the server's CPU for each.
    pub fn one_by_one(&self, reviews: &mut Reviews, batch: usize, time: Duration) -> Duration {
        let mut connection = self.connect();
        let mut send_batch = || (0..batch).for_each(|_| _ = connection.exchange(reviews));
        send_batch();
        let (mut sent, began, cpu) = (0, Instant::now(), usage::cpu(self.pid));
        while sent == 0 || began.elapsed() < time {
            send_batch();
            sent += batch as u32;
        }
        (usage::cpu(self.pid) - cpu) / sent
    }

    /// Sends a review each `interval` until `is_done`.
    ///
    /// A slow answer counts against the reviews that fall due behind it, so a stall
    /// is not one sample.
    pub fn paced(
        &self,
        reviews: &mut Reviews,
        interval: Duration,
        mut is_done: impl FnMut() -> bool,
    ) -> Vec<Duration> {
        let (mut connection, mut latencies) = (self.connect(), Vec::new());
        let mut backlog = Duration::ZERO;
        while !is_done() {
            let latency = backlog + connection.exchange(reviews);
            latencies.push(latency);
            backlog = latency.saturating_sub(interval);
            sleep(interval.saturating_sub(latency));
        }
        latencies
    }

    fn connect(&self) -> Connection {
        let mut socket = TcpStream::connect(&self.address).expect("connect to the server");
        socket.set_nodelay(true).expect("turn Nagle's algorithm off");
        socket.set_read_timeout(Some(PATIENCE)).expect("set a timeout");
        let name = "127.0.0.1".try_into().expect("an address");
        let mut tls = ClientConnection::new(Arc::clone(&self.tls), name).expect("start TLS");
        tls.complete_io(&mut socket).expect("the TLS handshake");
        Connection { stream: BufReader::new(StreamOwned::new(tls, socket)), text: String::new() }
    }
}

/// HTTP/1.1 with keep-alive, as the API server speaks to a webhook behind a Service.
struct Connection {
    stream: BufReader<StreamOwned<ClientConnection, TcpStream>>,
    text: String,
}

impl Connection {
    fn exchange(&mut self, reviews: &mut Reviews) -> Duration {
        let began = Instant::now();
        self.send(reviews);
        self.receive(reviews);
        began.elapsed()
    }

    fn send(&mut self, reviews: &mut Reviews) {
        let stream = self.stream.get_mut();
        stream.write_all(reviews.next()).and_then(|()| stream.flush()).expect("send a review");
    }

    fn receive(&mut self, reviews: &mut Reviews) {
        let mut length = None;
        while self.text != "\r\n" {
            self.text.clear();
            let read = self.stream.read_line(&mut self.text).expect("read a header");
            assert!(read > 0, "the server closed the connection");
            if let Some((name, value)) = self.text.split_once(':')
                && name.eq_ignore_ascii_case("content-length")
            {
                length = value.trim().parse().ok();
            }
        }
        self.text.clear();
        let mut body = (&mut self.stream).take(length.expect("the answer has a Content-Length"));
        body.read_to_string(&mut self.text).expect("read the answer");
        reviews.check(&self.text);
    }
}

pub struct Latencies(Vec<Duration>);

impl Latencies {
    pub fn new(mut all: Vec<Duration>) -> Self {
        all.sort_unstable();
        Self(all)
    }

    pub fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }
}
