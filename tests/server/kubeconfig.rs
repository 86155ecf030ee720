//! How podfit reaches the API server: proxies, OIDC and retries.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::bad_input::assert_unknown;
use crate::fixture::{cluster, needing};
use crate::scripted_api::{Fault, ScriptedApi, Verb};
use crate::support::{Certs, Listener, assert_mentions, eventually, header, provider, read_head};

/// A name that never resolves, so only a proxy can reach it.
const REMOTE: &str = "api.podfit.invalid";

struct Setup {
    api: ScriptedApi,
    certs: Certs,
    tls: Arc<ServerConfig>,
    folder: TempDir,
}

impl Setup {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let certs = Certs::generate(folder.path());
        let chain = vec![CertificateDer::from_pem_file(&certs.cert).unwrap()];
        let key = PrivateKeyDer::from_pem_file(&certs.key).unwrap();
        let tls =
            ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let tls =
            Arc::new(tls.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap());
        Self { api: ScriptedApi::start(&cluster()), certs, tls, folder }
    }

    /// Serves the scripted API over TLS, after `greet` has had the bare socket.
    /// Gives the heads of the requests too.
    fn front(
        &self,
        greet: fn(&mut TcpStream) -> io::Result<()>,
    ) -> (Listener, Arc<Mutex<Vec<String>>>) {
        let heads = Arc::new(Mutex::new(Vec::new()));
        let (tls, api, seen) = (Arc::clone(&self.tls), self.api.address(), Arc::clone(&heads));
        let listener = Listener::start(move |mut socket| {
            greet(&mut socket)?;
            let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
            let head = read_head(&mut stream)?;
            seen.lock().push(head.clone());
            let mut upstream = TcpStream::connect(api)?;
            upstream.write_all(head.as_bytes())?;
            io::copy(&mut upstream, &mut stream)?;
            stream.conn.send_close_notify();
            stream.flush()
        });
        (listener, heads)
    }

    /// Runs `podfit snapshot`. Gives its output, or its complaint.
    fn snapshot(
        &self,
        mut cluster: Value,
        user: Value,
        env: &[(&str, &str)],
    ) -> Result<String, String> {
        cluster["certificate-authority"] = json!(self.certs.ca);
        cluster["tls-server-name"] = json!("localhost");
        let config = json!({"current-context": "a",
            "clusters": [{"name": "a", "cluster": cluster}], "users": [{"name": "a", "user": user}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}]});
        let path = self.folder.path().join("kubeconfig");
        fs::write(&path, config.to_string()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_podfit"));
        command.env_clear().env("KUBECONFIG", path).envs(env.iter().copied());
        let output = command.arg("snapshot").output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    #[track_caller]
    fn reaches(&self, cluster: Value, env: &[(&str, &str)]) {
        assert_mentions(&self.snapshot(cluster, json!({}), env).unwrap(), &[r#""name":"n1""#]);
    }
}

fn http_connect(socket: &mut TcpStream) -> io::Result<()> {
    assert!(read_head(socket)?.starts_with(&format!("CONNECT {REMOTE}:6443 ")));
    socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n")
}

fn socks5(socket: &mut TcpStream) -> io::Result<()> {
    socket.read_exact(&mut [0; 3])?;
    socket.write_all(&[5, 0])?;
    let mut request = [0; 7 + REMOTE.len()];
    socket.read_exact(&mut request)?;
    assert_eq!(&request[5..][..REMOTE.len()], REMOTE.as_bytes());
    socket.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0])
}

fn at(address: SocketAddr) -> Value {
    json!({"server": format!("https://{address}")})
}

#[test]
fn a_proxy_comes_from_the_kubeconfig_or_the_environment() {
    let (setup, server) = (Setup::new(), format!("https://{REMOTE}:6443"));
    let [http, socks, direct] =
        [http_connect, socks5, |_: &mut _| Ok(())].map(|it| setup.front(it).0);
    let address = http.address.to_string();
    let url = format!("http://{address}");
    setup.reaches(json!({"server": server}), &[("HTTPS_PROXY", &url)]);
    setup.reaches(json!({"server": server}), &[("https_proxy", &address), ("NO_PROXY", "other,")]);
    for url in [url.clone(), format!("socks5://{}", socks.address)] {
        setup.reaches(json!({"server": server, "proxy-url": url}), &[("NO_PROXY", "*")]);
    }
    // The proxy takes only the remote name, so this passes only if loopback is not proxied.
    setup.reaches(at(direct.address), &[("HTTPS_PROXY", &url)]);
}

#[test]
fn an_expired_oidc_token_is_refreshed() {
    let token = |expiry: u64| {
        format!("e30.{}.sig", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string()))
    };
    let (setup, fresh) = (Setup::new(), token(4_000_000_000));
    let (tls, issued) = (Arc::clone(&setup.tls), fresh.clone());
    let issuer = Listener::start(move |socket| {
        let endpoint = format!("https://{}/token", socket.local_addr()?);
        let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
        let head = read_head(&mut stream)?;
        let mut form = vec![0; header(&head, "content-length").map_or(0, |it| it.parse().unwrap())];
        stream.read_exact(&mut form)?;
        let body = match String::from_utf8(form).unwrap().contains("refresh_token=again") {
            true => json!({"id_token": issued}).to_string(),
            false => json!({"token_endpoint": endpoint}).to_string(),
        };
        let length = body.len();
        write!(
            stream,
            "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        )?;
        stream.flush()
    });
    let (api, heads) = setup.front(|_| Ok(()));
    let user = json!({"auth-provider": {"name": "oidc", "config": {
        "idp-issuer-url": format!("https://{}", issuer.address), "client-id": "podfit",
        "id-token": token(1), "refresh-token": "again"}}});
    let roots = [("SSL_CERT_FILE", setup.certs.ca.to_str().unwrap())];
    assert_mentions(&setup.snapshot(at(api.address), user, &roots).unwrap(), &["n1"]);
    for head in heads.lock().iter() {
        assert_eq!(header(head, "authorization"), Some(&*format!("Bearer {fresh}")));
    }
}

#[test]
fn a_command_retries_a_429_after_retry_after_and_then_gives_up() {
    let setup = Setup::new();
    let server = json!({"server": format!("http://{}", setup.api.address())});
    let mut refusal = Some(Fault::TooManyRequests(2));
    setup.api.change(|state| state.misbehave(move |_| refusal.take()));
    setup.reaches(server.clone(), &[]);
    let calls = setup.api.calls(Verb::List);
    // A busy machine can only make the pause longer.
    assert!(calls.len() == 2 && calls[1] - calls[0] >= Duration::from_secs(2), "{calls:?}");

    setup.api.change(|state| state.misbehave(|_| Some(Fault::TooManyRequests(0))));
    assert_mentions(&setup.snapshot(server, json!({}), &[]).unwrap_err(), &["429"]);
    assert_eq!(setup.api.calls(Verb::List).len(), 2 + 11);
}

#[test]
fn the_server_retries_a_429_but_not_past_the_deadline_of_a_confirmation() {
    let api = ScriptedApi::start(&cluster());
    let mut refusal = Some(Fault::TooManyRequests(2));
    api.change(|state| state.misbehave(move |_| refusal.take()));
    let podfit = api.podfit().ready();
    let calls = api.calls(Verb::List);
    assert!(calls[1] - calls[0] >= Duration::from_secs(2), "{calls:?}");

    eventually("a refused confirmation is retried", || {
        let mut refusal = Some(Fault::TooManyRequests(0));
        api.change(|state| state.misbehave(move |verb| refusal.take_if(|_| verb == Verb::Confirm)));
        !podfit.validate(&needing("tape")).allowed
    });
    api.change(|state| state.misbehave(|_| Some(Fault::TooManyRequests(3600))));
    assert_unknown(&podfit.validate(&needing("tape")), &["may be out of date"]);
}
