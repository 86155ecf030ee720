//! Building the API client as kubectl does: kubeconfig, proxy, credentials and retries.

use std::error::Error as StdError;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use http::Uri;
use kube::client::ClientBuilder;
use kube::client::retry::RetryPolicy;
use kube::config::{ExecAuthCluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::api::{Api, Error, explained};

type Result<T, E = Box<dyn StdError>> = std::result::Result<T, E>;

/// Connects by kubectl's rules, or else as the pod's service account. It needs a Tokio runtime.
pub fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Api, Error> {
    let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    let config = file.map_err(Box::from).and_then(|file| config_of(file, context));
    let config = config.or_else(|error| match (kubeconfig, context) {
        (Some(path), _) => Err(format!("{}: {}", path.display(), explained(&*error)).into()),
        (None, Some(_)) => Err(error),
        (None, None) => kube::Config::incluster().map_err(|in_cluster| {
            format!("{}; and as a service account: {in_cluster}", explained(&*error)).into()
        }),
    });
    config.and_then(build).map_err(|error| Error::Config(explained(&*error)))
}

fn build(mut config: kube::Config) -> Result<Api> {
    config.connect_timeout = Some(Duration::from_secs(5));
    // kube's default retries can take minutes. These are kubectl's ten, each after `Retry-After`.
    config.default_retry = false;
    let policy = RetryPolicy::new(Duration::from_millis(250), Duration::from_secs(1), 10, true)?;
    let retry = tower::ServiceBuilder::new().retry(policy).buffer(64);
    let url = config.cluster_url.clone();
    Ok(Api { url, client: ClientBuilder::try_from(config)?.with_layer(&retry).build() })
}

/// kube's own loader is not used because it reads `NO_PROXY` unlike kubectl: it fails on a trailing
/// comma, does not match subdomains, proxies loopback, and lets the variable override `proxy-url`.
fn config_of(file: Kubeconfig, context: Option<&str>) -> Result<kube::Config> {
    let name = context.or(file.current_context.as_deref()).ok_or("no current context is set")?;
    let context = file.contexts.into_iter().find(|it| it.name == name).and_then(|it| it.context);
    let context = context.ok_or_else(|| format!("there is no context {name}"))?;
    let cluster = file.clusters.into_iter().find(|it| it.name == context.cluster);
    let cluster = cluster.and_then(|it| it.cluster).unwrap_or_default();
    let server = cluster.server.as_ref().ok_or_else(|| format!("context {name} has no server"))?;
    let user = file.auth_infos.into_iter().find(|it| Some(&it.name) == context.user.as_ref());

    let mut config = kube::Config::new(server.parse()?);
    config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
    config.auth_info = user.and_then(|it| it.auth_info).unwrap_or_default();
    // This conversion also loads the CA, whether it is inline or in a file.
    let loaded = ExecAuthCluster::try_from(&cluster)?;
    if let Some(pem) = &loaded.certificate_authority_data {
        let roots = CertificateDer::pem_slice_iter(pem).map(|root| root.map(|root| root.to_vec()));
        config.root_cert = Some(roots.collect::<Result<_, _>>()?);
    }
    if let Some(exec) = config.auth_info.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(loaded);
    }
    if let Some(provider) = &mut config.auth_info.auth_provider {
        // A public OIDC client has no secret, but kube refreshes a token only if the key is there.
        provider.config.entry("client-secret".into()).or_default();
    }
    let proxy = cluster.proxy_url.filter(|url| !url.is_empty());
    let proxy = proxy.or_else(|| proxy_for(&config.cluster_url, |name| std::env::var(name).ok()));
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
