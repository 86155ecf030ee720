//! Two replicas of podfit behind one address, as the chart installs them.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::webhooks::register_webhooks_at;
use super::{ControlPlane, Listener, Podfit, agent, eventually, header, provider, read_head};

/// The reviews go to each replica in turn, so neither sees more than half of a burst.
pub struct Replicas {
    _balancer: Listener,
    pub each: [Podfit; 2],
}

impl Replicas {
    /// Returns once the API server calls them.
    pub fn register(cluster: &ControlPlane, config: &str) -> Self {
        let each = [(); 2].map(|()| Podfit::on_cluster(cluster, config));
        let backends = each.each_ref().map(|it| (it.url(""), agent(&it.certs.ca_pem)));
        let certs = &each[0].certs;
        let tls = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("TLS versions")
            .with_no_client_auth()
            .with_single_cert(
                vec![CertificateDer::from_pem_file(&certs.cert).expect("a certificate")],
                PrivateKeyDer::from_pem_file(&certs.key).expect("a key"),
            );
        let (tls, turn) = (Arc::new(tls.expect("a TLS configuration")), AtomicUsize::new(0));

        let balancer = Listener::start(move |socket| {
            let connection = ServerConnection::new(Arc::clone(&tls)).map_err(io::Error::other)?;
            let mut stream = StreamOwned::new(connection, socket);
            loop {
                let head = read_head(&mut stream)?.to_lowercase();
                let path = head.split(' ').nth(1).expect("a path");
                let length = header(&head, "content-length").and_then(|it| it.parse().ok());
                let mut review = vec![0; length.expect("a length")];
                stream.read_exact(&mut review)?;

                // Only these count, or one replica could get every `/mutate`.
                let step = usize::from(path.starts_with("/mutate"));
                let (url, agent) = &backends[turn.fetch_add(step, Ordering::Relaxed) % 2];
                let request = agent.post(format!("{url}{path}")).content_type("application/json");
                let mut reply = request.send(&review).map_err(io::Error::other)?;
                let body = reply.body_mut().read_to_string().map_err(io::Error::other)?;
                let (status, length) = (reply.status(), body.len());
                let fields = format!("content-type: application/json\r\ncontent-length: {length}");
                stream
                    .write_all(format!("HTTP/1.1 {status}\r\n{fields}\r\n\r\n{body}").as_bytes())?;
                stream.flush()?;
            }
        });
        register_webhooks_at(&cluster.api, &format!("https://{}", balancer.address), &certs.ca_pem);
        Self { _balancer: balancer, each }
    }

    /// Waits until each replica holds `count` objects of `kind`.
    pub fn await_index(&self, kind: &str, count: usize) {
        let line = format!("podfit_index_objects{{kind=\"{kind}\"}} {count}\n");
        eventually(&line, || self.each.iter().all(|podfit| podfit.metrics().contains(&line)));
    }
}
