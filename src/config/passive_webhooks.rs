//! Mutating webhooks and policies that add no tolerations, and no amounts to a pod's own containers.

use super::Config;

/// A leading `*` stands for any text, such as the name of a Helm release.
const SHIPPED: &[&str] = &[
    // Service meshes.
    "*sidecar-injector.istio.io",
    "linkerd-proxy-injector.linkerd.io",
    "tap-injector.linkerd.io",
    "*-kuma-injector.kuma.io",
    "*-connect-injector.consul.hashicorp.com",
    "sidecar-injector.dapr.io",
    // Secrets and workload identity.
    "vault.hashicorp.com",
    "iam-for-pods.amazonaws.com",
    "pod-identity-webhook.amazonaws.com",
    "mutation.azure-workload-identity.io",
    // Networking and load balancers of EKS, GKE and AKS.
    "mpod.vpc.k8s.aws",
    "mpod.elbv2.k8s.aws",
    "pod-ready.common-webhooks.networking.gke.io",
    "aks-webhook-admission-controller.azmk8s.io",
    // Monitoring agents.
    "datadog.webhook.agent.config",
    "datadog.webhook.standard.tags",
    "datadog.webhook.lib.injection",
    "webhook.pod.dynatrace.com",
    // This is a configuration's name. Its webhook is `mpod.kb.io`, as are those of other operators.
    "*opentelemetry-operator-mutation",
];

impl Config {
    /// `name` is that of a webhook, a MutatingWebhookConfiguration or a MutatingAdmissionPolicy.
    pub fn is_passive_webhook(&self, name: &str) -> bool {
        let listed = self.passive_webhooks.iter().map(|pattern| pattern.as_str());
        listed.chain(SHIPPED.iter().copied()).any(|pattern| match pattern.strip_prefix('*') {
            Some(suffix) => name.ends_with(suffix),
            None => name == pattern,
        })
    }
}
