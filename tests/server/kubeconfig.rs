//! How podfit reaches the API server: kubeconfigs, credentials, proxies and retries.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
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
use crate::support::{
    Certs, Listener, assert_mentions, eventually, header, program, provider, read_head,
};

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
            relay(&mut stream, api, &seen)?;
            stream.conn.send_close_notify();
            stream.flush()
        });
        (listener, heads)
    }

    fn kubeconfig(&self, mut cluster: Value, user: Value) -> Value {
        cluster["certificate-authority"] = json!(self.certs.ca);
        cluster["tls-server-name"] = json!("localhost");
        json!({"current-context": "a",
            "clusters": [{"name": "a", "cluster": cluster}], "users": [{"name": "a", "user": user}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}]})
    }

    fn write(&self, name: &str, content: impl ToString) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content.to_string()).unwrap();
        path
    }

    /// Runs a program in the folder, with `KUBECONFIG=kubeconfig` unless `env` says otherwise.
    fn run(&self, program: &Path, line: &str, env: &[(&str, &str)]) -> Result<String, String> {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.folder.path()).env("KUBECONFIG", "kubeconfig");
        command.envs(env.iter().copied()).current_dir(&self.folder).args(line.split(' '));
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if status.success() { Ok(text(stdout)) } else { Err(text(stderr)) }
    }

    fn podfit(&self, env: &[(&str, &str)]) -> Result<String, String> {
        self.run(Path::new(env!("CARGO_BIN_EXE_podfit")), "snapshot", env)
    }

    fn kubectl(&self, env: &[(&str, &str)]) -> Result<String, String> {
        self.run(&program("kubectl"), "get --raw /api/v1/nodes?limit=9", env)
    }

    /// Runs `podfit snapshot`. Gives its output, or its complaint.
    fn snapshot(
        &self,
        cluster: Value,
        user: Value,
        env: &[(&str, &str)],
    ) -> Result<String, String> {
        self.write("kubeconfig", self.kubeconfig(cluster, user));
        self.podfit(env)
    }

    #[track_caller]
    fn reaches(&self, cluster: Value, env: &[(&str, &str)]) {
        assert_mentions(&self.snapshot(cluster, json!({}), env).unwrap(), &[r#""name":"n1""#]);
    }
}

/// Passes one request on to `api`, and notes its head.
fn relay(
    stream: &mut (impl Read + Write),
    api: SocketAddr,
    heads: &Mutex<Vec<String>>,
) -> io::Result<()> {
    let head = read_head(stream)?;
    heads.lock().push(head.clone());
    let mut upstream = TcpStream::connect(api)?;
    upstream.write_all(head.as_bytes())?;
    io::copy(&mut upstream, stream).map(drop)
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

type Environment<'a> = [(&'a str, &'a str)];

/// `run` must reach the server by each kubeconfig, with the right token.
fn takes_kubeconfigs(run: fn(&Setup, &Environment) -> Result<String, String>) {
    let setup = Setup::new();
    let (api, heads) = setup.front(|_| Ok(()));
    let with = |user| setup.kubeconfig(at(api.address), user);
    setup.write("token", "from-file\n");
    setup.write("file", with(json!({"tokenFile": "token"})));
    setup.write("both", with(json!({"tokenFile": "token", "token": "inline"})));
    setup.write("gone", with(json!({"tokenFile": "missing", "token": "inline"})));
    setup.write("inline", with(json!({"token": "inline", "client-certificate-data": ""})));
    setup.write("unset", r#"{apiVersion: v1, kind: Config, current-context: "", users: null}"#);
    setup.write("empty", "");
    for (files, token) in [
        ("file", "from-file"),
        ("both", "from-file"),
        ("gone", "inline"),
        ("missing:inline::", "inline"),
        ("unset:empty:inline:file", "inline"),
    ] {
        assert_mentions(&run(&setup, &[("KUBECONFIG", files)]).expect(files), &["n1"]);
        assert_eq!(tokens(&heads), [format!("Bearer {token}")], "{files}");
    }

    // Without a scheme it is plain HTTP, which gets no credentials.
    let (upstream, seen) = (setup.api.address(), Arc::clone(&heads));
    let plain = Listener::start(move |mut socket| relay(&mut socket, upstream, &seen));
    let cluster = json!({"server": plain.address.to_string()});
    setup.write("kubeconfig", setup.kubeconfig(cluster, json!({"token": "inline"})));
    assert_mentions(&run(&setup, &[]).unwrap(), &["n1"]);
    assert_eq!(tokens(&heads), [""]);
}

/// The different `Authorization` headers since the last call.
fn tokens(heads: &Mutex<Vec<String>>) -> Vec<String> {
    let token = |head: String| {
        let head = head.replace("Authorization:", "authorization:");
        header(&head, "authorization").unwrap_or_default().to_owned()
    };
    let mut tokens: Vec<_> = heads.lock().drain(..).map(token).collect();
    tokens.dedup();
    tokens
}

#[test]
fn podfit_takes_untidy_kubeconfigs() {
    takes_kubeconfigs(Setup::podfit);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn kubectl_takes_them_in_the_same_way() {
    takes_kubeconfigs(Setup::kubectl);
}

#[test]
fn a_kubeconfig_that_fails_is_named_and_no_service_account_takes_its_place() {
    let setup = Setup::new();
    let server = |url: &str| setup.kubeconfig(json!({"server": url}), json!({}));
    setup.write("broken", "users:\n- name: a\n  user: {token: hunter2\nclusters: [");
    setup.write("unset", "{}");
    setup.write("ftp", server("ftp://127.0.0.1"));
    setup.write("path", server("/api"));
    let complaint = |files| setup.podfit(&[("KUBECONFIG", files)]).unwrap_err();
    assert_mentions(&complaint(""), &["this is no pod"]);

    fs::create_dir(setup.folder.path().join(".kube")).unwrap();
    setup.write(".kube/config", "{current-context: gone}");
    for (files, cause) in [
        ("broken", "broken: "),
        ("missing", "no file of KUBECONFIG=missing exists"),
        ("unset", "no current context"),
        ("ftp", "no http or https URL"),
        ("path", "no http or https URL"),
        ("", "there is no context gone"),
    ] {
        let complaint = complaint(files);
        assert_mentions(&complaint, &[cause]);
        assert!(!complaint.contains("no pod") && !complaint.contains("hunter2"), "{complaint}");
    }
}

#[test]
fn a_version_1_client_certificate_is_named_as_the_cause() {
    let setup = Setup::new();
    let certificate = setup.write("old.crt", include_str!("version-1.crt"));
    let user = json!({"client-certificate": certificate, "client-key": setup.certs.key});
    let complaint = setup.snapshot(at(setup.api.address()), user, &[]).unwrap_err();
    assert_mentions(&complaint, &["version 1", "CertificateSigningRequest"]);
}

fn id_token(expiry: u64) -> String {
    format!("e30.{}.sig", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string()))
}

/// An issuer that takes each refresh token once, and a user whose ID token has expired.
fn oidc_user(setup: &Setup, issues: String) -> (Listener, Value) {
    let (tls, serial) = (Arc::clone(&setup.tls), Mutex::new(0));
    let issuer = Listener::start(move |socket| {
        let endpoint = format!("https://{}/token", socket.local_addr()?);
        let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
        let head = read_head(&mut stream)?.to_lowercase();
        let mut form = vec![0; header(&head, "content-length").map_or(0, |it| it.parse().unwrap())];
        stream.read_exact(&mut form)?;
        let (form, mut serial) = (String::from_utf8(form).unwrap(), serial.lock());
        let is_granted =
            form.contains(&format!("refresh_token=r{serial}")) && form.contains("client_id=podfit");
        *serial += u32::from(is_granted);
        let (status, body) = match head.starts_with("get /.well-known/openid-configuration ") {
            true => (200, json!({"token_endpoint": endpoint})),
            false if is_granted => {
                let next = format!("r{serial}");
                (200, json!({"access_token": "a", "id_token": issues, "refresh_token": next}))
            }
            false => (400, json!({"error": "invalid_grant"})),
        };
        let fields = "Connection: close\r\nContent-Type: application/json";
        let length = body.to_string().len();
        write!(
            stream,
            "HTTP/1.1 {status} X\r\n{fields}\r\nContent-Length: {length}\r\n\r\n{body}"
        )?;
        stream.flush()
    });
    let user = json!({"auth-provider": {"name": "oidc", "config": {
        "idp-issuer-url": format!("https://{}/", issuer.address), "client-id": "podfit",
        "idp-certificate-authority": setup.certs.ca,
        "id-token": id_token(1), "refresh-token": "r0"}}});
    (issuer, user)
}

#[test]
fn an_expired_oidc_token_is_refreshed_and_saved_in_its_own_file() {
    let (setup, fresh) = (Setup::new(), id_token(4_000_000_000));
    let ((_issuer, user), (api, heads)) =
        (oidc_user(&setup, fresh.clone()), setup.front(|_| Ok(())));
    let mut expected = setup.kubeconfig(at(api.address), user);
    let other =
        json!({"name": "yes", "user": {"tokenFile": "relative", "token": "0123", "new": [1]}});
    expected["users"].as_array_mut().unwrap().push(other);
    let (first, own) = (setup.write("first", "# Mine.\n"), setup.write("own", &expected));
    let before = fs::read(&own).unwrap();

    let both = [("KUBECONFIG", "first:own")];
    assert_mentions(&setup.podfit(&both).unwrap(), &["n1"]);
    assert_eq!(tokens(&heads), [format!("Bearer {fresh}")]);
    let settings = &mut expected["users"][0]["user"]["auth-provider"]["config"];
    (settings["id-token"], settings["refresh-token"]) = (fresh.into(), "r1".into());
    let saved: Value = serde_saphyr::from_slice(&fs::read(&own).unwrap()).unwrap();
    assert_eq!(saved, expected);
    assert_eq!(fs::read_to_string(first).unwrap(), "# Mine.\n");

    fs::write(own, before).unwrap();
    assert_mentions(&setup.podfit(&both).unwrap_err(), &["has expired", "400", "log in again"]);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn kubectl_stays_logged_in_after_an_oidc_refresh() {
    let setup = Setup::new();
    // Each ID token has expired already, so every request needs the latest refresh token.
    let ((_issuer, user), (api, _)) = (oidc_user(&setup, id_token(2)), setup.front(|_| Ok(())));
    setup.write("kubeconfig", setup.kubeconfig(at(api.address), user));
    for run in [Setup::podfit, Setup::kubectl, Setup::podfit] {
        assert_mentions(&run(&setup, &[]).unwrap(), &["n1"]);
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
