//! Building the API client as kubectl does: kubeconfig, proxy, credentials and retries.

use std::net::IpAddr;

use http::Uri;
use kube::client::ClientBuilder;
use kube::client::retry::RetryPolicy;
use kube::config::{Cluster, ExecAuthCluster};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::api::{Api, Error, explained};
use super::kubeconfig::{self, Context};
use super::token::Token;
use crate::source::prelude::*;

pub(super) type Result<T, E = tower::BoxError> = std::result::Result<T, E>;

/// Connects by a kubeconfig or, only where there is none, as the pod's service account, which may
/// be another cluster's. It needs a Tokio runtime.
pub fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Api, Error> {
    let api = kubeconfig::load(kubeconfig, context).and_then(|context| match context {
        Some(context) => by_context(context),
        None => {
            let failed = |error| format!("there is no kubeconfig, and this is no pod: {error}");
            build(kube::Config::incluster().map_err(failed)?, None)
        }
    });
    api.map_err(|error| match explained(&*error) {
        // rustls reports this as a fault of the key, by a name that no public type has.
        text if text.contains("UnsupportedCertVersion") => Error::Config(OLD_CERTIFICATE.into()),
        text => Error::Config(text),
    })
}

const OLD_CERTIFICATE: &str = "the client certificate is of X.509 version 1, and podfit needs \
    version 3. Have it signed again through a CertificateSigningRequest, or by openssl x509 with \
    an -extfile that says extendedKeyUsage=clientAuth";

fn by_context(Context { cluster, namespace, user }: Context) -> Result<Api> {
    let mut config = config_of(cluster.clone())?;
    config.default_namespace = namespace.unwrap_or(config.default_namespace);
    // Like kubectl, send no credentials in the clear.
    let Some(mut user) = user.filter(|_| config.cluster_url.scheme_str() == Some("https")) else {
        return build(config, None);
    };
    let token = Token::take_from(&mut user)?;
    if let Some(exec) = user.auth.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(ExecAuthCluster::try_from(&cluster)?);
    }
    config.auth_info = user.auth;
    build(config, token)
}

fn build(mut config: kube::Config, token: Option<Token>) -> Result<Api> {
    config.connect_timeout = Some(Duration::from_secs(5));
    // kube's default retries can take minutes. These are kubectl's ten, each after `Retry-After`.
    config.default_retry = false;
    let policy = RetryPolicy::new(Duration::from_millis(250), Duration::from_secs(1), 10, true)?;
    let token = token.map(Arc::new);
    let authorize = move |mut request| {
        let token = token.clone();
        async move {
            if let Some(token) = token {
                token.add_to(&mut request).await?;
            }
            Result::<_>::Ok(request)
        }
    };
    let layers = tower::ServiceBuilder::new().retry(policy).filter_async(authorize).buffer(64);
    let url = config.cluster_url.clone();
    Ok(Api { url, client: ClientBuilder::try_from(config)?.with_layer(&layers).build() })
}

/// How to reach a server, without credentials.
pub(super) fn config_of(cluster: Cluster) -> Result<kube::Config> {
    let server = cluster.server.as_deref().ok_or("the context's cluster has no server")?;
    let url =
        if server.contains("://") { server.parse() } else { format!("http://{server}").parse() };
    let url = url.ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https")));
    let mut config = kube::Config::new(url.ok_or("the server is no http or https URL")?);
    // This conversion loads the CA, whether it is inline or in a file.
    if let Some(pem) = ExecAuthCluster::try_from(&cluster)?.certificate_authority_data {
        let roots = CertificateDer::pem_slice_iter(&pem).map(|root| root.map(|root| root.to_vec()));
        config.root_cert = Some(roots.collect::<Result<_, _>>()?);
    }
    let from_environment = || proxy_for(&config.cluster_url, |name| std::env::var(name).ok());
    let proxy = cluster.proxy_url.or_else(from_environment);
    config.proxy_url = proxy.map(|url| url.parse()).transpose().or(Err("the proxy is no URL"))?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.tls_server_name = cluster.tls_server_name;
    Ok(config)
}

/// The proxy that the environment sets for `server`, by the rules of Go's `httpproxy` package.
fn proxy_for(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let set = |name: &str| variable(name).filter(|value| !value.is_empty());
    let set = |name: &str| set(name).or_else(|| set(&name.to_lowercase()));
    let (name, default_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let (proxy, host) = (set(name)?, server.host()?.to_lowercase());
    let port = format!(":{}", server.port_u16().unwrap_or(default_port));
    let address = |text: &str| text.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let exempts = |entry: &str| {
        let names = [entry, entry.strip_suffix(&port).unwrap_or(entry)];
        names.into_iter().any(|name| match address(&host) {
            _ if name == "*" => true,
            Some(ip) => {
                address(name) == Some(ip)
                    || name.parse::<ipnet::IpNet>().is_ok_and(|range| range.contains(&ip))
            }
            None => match name.strip_prefix("*.").or(name.strip_prefix('.')) {
                Some(parent) => host.ends_with(&format!(".{parent}")),
                None => host == name || host.ends_with(&format!(".{name}")),
            },
        })
    };
    let no_proxy = set("NO_PROXY").unwrap_or_default().to_lowercase();
    let is_direct = host == "localhost"
        || address(&host).is_some_and(|ip| ip.is_loopback())
        || no_proxy.split(',').map(str::trim).filter(|entry| !entry.is_empty()).any(exempts);
    (!is_direct).then(|| if proxy.contains("://") { proxy } else { format!("http://{proxy}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_follows_go() {
        for (server, no_proxy, is_proxied) in [
            ("api.example.com", "", true),
            ("api.example.com", "other, EXAMPLE.com,", false),
            ("api.example.com", "other,*", false),
            ("api.example.com", "*.example.com", false),
            ("api.example.com", "ample.com", true),
            ("example.com", ".example.com", true),
            ("example.com", "example.com:443", false),
            ("example.com:6443", "example.com:443", true),
            ("10.1.2.3:6443", "10.0.0.0/8", false),
            ("10.1.2.3:6443", "10.1.2.3:6443", false),
            ("10.1.2.3:6443", "10.1.2.4,2.3,192.168.0.0/16", true),
            ("[fd00::1]", "fd00::/8", false),
            ("[fd00::1]", "[fd00::1]:443", false),
            ("localhost:6443", "", false),
            ("127.0.0.2", "", false),
        ] {
            let variable = |name: &str| match name {
                "https_proxy" => Some("proxy:3128".to_owned()),
                "NO_PROXY" => Some(no_proxy.to_owned()),
                _ => None,
            };
            let proxy = proxy_for(&format!("https://{server}").parse().unwrap(), variable);
            assert_eq!(proxy.as_deref(), is_proxied.then_some("http://proxy:3128"), "{no_proxy}");
        }
    }
}
