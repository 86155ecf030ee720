//! Promises that can be read off the rendered objects.

use std::fs;

use serde_json::{Value, json};

use crate::helm::{CHART, EVERYTHING, Release, template};
use crate::support::objects::{container, merged, node, pod, quota, requesting};
use crate::support::{ControlPlane, Options, Podfit, Review, assert_mentions};

const CLIENT_CA: &str = r#"--set-json tls.clientCA="-----BEGIN\u0020CERTIFICATE-----""#;

#[test]
#[ignore = "needs K8S_BIN"]
fn renders_repeat_and_hold_nothing_that_is_written_at_run_time() {
    for flags in ["", EVERYTHING, "--set tls.mode=certManager"] {
        assert_eq!(template(flags).unwrap(), template(flags).unwrap());
        let release = Release::render(flags);
        for configuration in release.configurations() {
            let text = configuration.to_string();
            assert!(!text.contains("caBundle") && !text.contains(r#""path""#), "{flags}");
        }
        assert!(release.all("Secret").all(|secret| secret.get("data").is_none()), "{flags}");
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn podfit_may_write_only_its_own_named_objects() {
    let beyond_reading = |flags: &str| {
        let release = Release::render(flags);
        let roles = release.all("ClusterRole").chain(release.all("Role"));
        let rules = roles.flat_map(|role| role["rules"].as_array().unwrap()).filter(|rule| {
            let reads = |verb: &Value| ["get", "list", "watch"].iter().any(|read| verb == read);
            let resources = rule["resources"].to_string();
            !rule["verbs"].as_array().unwrap().iter().all(reads)
                || resources.contains("secrets")
                || resources.contains('*')
        });
        rules.map(|rule| json!([rule["verbs"], rule["resourceNames"]])).collect::<Vec<_>>()
    };
    assert_eq!(
        beyond_reading(""),
        [
            json!([["create"], null]),
            json!([["get", "list", "watch", "patch"], ["podfit"]]),
            json!([["get", "list", "watch", "update"], ["podfit-ca"]])
        ]
    );
    assert_eq!(
        beyond_reading("--set tls.mode=certManager,config.events=false"),
        [json!([["get", "list", "watch", "patch"], ["podfit"]])]
    );
    let read_only = format!("--set tls.mode=certManager,config.events=false {CLIENT_CA}");
    assert_eq!(beyond_reading(&read_only), [] as [Value; 0]);
    assert_eq!(
        beyond_reading(&format!("{read_only} --set config.events=true")),
        [json!([["create"], null])]
    );
}

#[test]
#[ignore = "needs K8S_BIN"]
fn every_tls_mode_has_secret_paths_or_else_client_certificates() {
    let own = "existingSecret,tls.existingSecret.name=own,webhook.annotations.inject=ca";
    for mode in ["selfManaged", "certManager", own] {
        let guards = |flags| {
            let release = Release::render(&format!("--set tls.mode={mode} {flags}"));
            let pod = &release.first("Deployment")["spec"]["template"]["spec"];
            let args = pod["containers"][0]["args"].to_string();
            let has_plain_path = release.configurations()[0].to_string().contains("/mutate");
            [args.contains("--secret-paths"), args.contains("--client-ca"), has_plain_path]
        };
        assert_eq!(guards(""), [true, false, false], "{mode}");
        assert_eq!(guards(CLIENT_CA), [false, true, true], "{mode}");
    }
}

/// A newer API server compiles newer syntax, so only the text can show this.
#[test]
#[ignore = "needs K8S_BIN"]
fn match_conditions_use_only_the_cel_of_kubernetes_1_28() {
    let release = Release::render(EVERYTHING);
    let webhooks = release.configurations().map(|it| it["webhooks"].as_array().unwrap());
    let conditions =
        webhooks.into_iter().flatten().filter_map(|it| it["matchConditions"].as_array());
    let expressions: Vec<_> =
        conditions.flatten().map(|it| it["expression"].as_str().unwrap()).collect();
    assert!(!expressions.is_empty());
    for expression in expressions {
        for optional in [".?", "[?", "{?"] {
            assert!(!expression.replace([' ', '\n'], "").contains(optional), "{expression}");
        }
        for (bracket, _) in expression.match_indices('(') {
            let function = expression[..bracket].rsplit(|c: char| !c.is_alphanumeric()).next();
            let known = ["", "has", "exists", "filter", "contains", "startsWith", "matches"];
            assert!(known.contains(&function.unwrap()), "{function:?} in {expression}");
        }
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn events_are_declared_as_a_side_effect() {
    let declared = |flags| {
        Release::render(flags).configurations().map(|it| it["webhooks"][0]["sideEffects"].clone())
    };
    assert_eq!(declared("--set config.events=false"), ["None"; 2]);
    assert_eq!(declared(""), ["NoneOnDryRun"; 2]);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn cert_manager_objects_refer_to_each_other() {
    let release = Release::render("--set tls.mode=certManager");
    let named = |kind, name: &Value| {
        release.all(kind).find(|object| object["metadata"]["name"] == *name).unwrap()
    };
    for configuration in release.configurations() {
        let source = &configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"];
        assert_eq!(source, "system/podfit");
    }
    let serving = &named("Certificate", &json!("podfit"))["spec"];
    assert_eq!(serving["dnsNames"], json!(["podfit.system.svc"]));
    let volumes = &release.first("Deployment")["spec"]["template"]["spec"]["volumes"];
    assert_eq!(volumes[1]["secret"]["secretName"], serving["secretName"]);

    let ca_secret = &named("Issuer", &serving["issuerRef"]["name"])["spec"]["ca"]["secretName"];
    let ca = release.all("Certificate").find(|it| it["spec"]["secretName"] == *ca_secret).unwrap();
    assert!(named("Issuer", &ca["spec"]["issuerRef"]["name"])["spec"]["selfSigned"].is_object());
}

#[test]
#[ignore = "needs K8S_BIN"]
fn mistaken_values_are_refused_by_name() {
    for (values, complaint) in [
        ("replicas=3", "replicas"),
        ("config.mode=watch", "mode"),
        ("config.checks.qouta=warn", "qouta"),
        ("config.checks.quota=true", "quota"),
        ("config.defaults[0].requests.memory=1GB", "memory"),
        ("config.nodePools[0].name=gpu,config.nodePools[0].maxNodes=many", "maxNodes"),
        ("webhook.failurePolicy=fail", "failurePolicy"),
        ("webhook.failurePolicy=Fail,replicaCount=1", "needs replicaCount of 2"),
        ("tls.selfManaged.lifetime=1d", "lifetime"),
        ("webhook.pathLifetime=5s", "pathLifetime"),
        ("tls.clientCA=ca.crt", "clientCA"),
        ("tls.mode=existingSecret", "needs tls.existingSecret.name"),
        ("tls.mode=existingSecret,tls.existingSecret.name=own", "needs its CA"),
        ("tls.existingSecret.name=own", "only with tls.mode=existingSecret"),
        ("metrics.port=10250", "also the webhook's port"),
        ("metrics.enabled=false,metrics.alerts.enabled=true", "need metrics.enabled"),
    ] {
        assert_mentions(&template(&format!("--set {values}")).expect_err(values), &[complaint]);
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn the_default_values_are_podfits_own_defaults() {
    let cluster = [node("n1", json!({})), quota("strict", "limits", json!({"limits.cpu": "9"}))];
    let built_in = Podfit::on_snapshot(&cluster, "{}");
    let charted = Podfit::on_snapshot(&cluster, Release::render("").config());
    let guaranteed = container(json!({"limits": {"cpu": "1", "memory": "1Gi"}}));
    let specs = [json!({}), json!({"containers": [guaranteed]}), requesting(json!({"cpu": "99"}))];
    for namespace in ["default", "strict"] {
        for spec in &specs {
            let review = Review::create(&pod(namespace, "web", spec.clone()));
            assert_eq!(charted.mutate(&review).patch, built_in.mutate(&review).patch);
            assert_eq!(charted.validate(&review).message, built_in.validate(&review).message);
        }
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn podfit_reads_every_key_that_the_values_can_set() {
    let podfit =
        Podfit::on_snapshot(&[node("n1", json!({}))], Release::render(EVERYTHING).config());
    let verdict = |accelerator| {
        let toleration = json!({"key": "nvidia.com/gpu", "operator": "Exists"});
        let spec =
            json!({"nodeSelector": {"accelerator": accelerator}, "tolerations": [toleration]});
        podfit.validate(&Review::create(&pod("default", "train", spec))).verdict
    };
    assert_eq!([verdict("a100"), verdict("h100")], ["waits", "never"]);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn every_metric_of_the_dashboard_alerts_and_manual_is_exported() {
    let release = Release::render(EVERYTHING);
    let dashboard = release.all("ConfigMap").find_map(|it| it["data"]["podfit.json"].as_str());
    let dashboard: Value = serde_json::from_str(dashboard.unwrap()).expect("the dashboard is JSON");
    let alerts = &release.first("PrometheusRule")["spec"]["groups"][0]["rules"];
    let manual = fs::read_to_string(format!("{CHART}/../../docs/operations.md")).unwrap();
    for alert in alerts.as_array().unwrap() {
        assert_mentions(&manual, &[alert["alert"].as_str().unwrap()]);
    }

    // A counter has no series until it has counted something.
    let cluster = ControlPlane::start_with(Options::api_only());
    cluster.api.create(&node("n1", json!({}))).ok();
    let podfit = Podfit::on_cluster(&cluster, "{}");
    podfit.validate(&Review::create(&pod("default", "web", requesting(json!({"cpu": "99"})))));
    let full = merged(
        requesting(json!({"cpu": "4"})),
        json!({"initContainers": [{"name": "proxy", "restartPolicy": "Always"}]}),
    );
    podfit.mutate(&Review::create(&pod("default", "full", full)));
    podfit.post("/validate", b"{").unwrap();
    let exported = podfit.metrics();

    for text in [dashboard.to_string(), alerts.to_string(), manual] {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let names: Vec<_> = words.filter(|word| word.starts_with("podfit_")).collect();
        assert!(!names.is_empty());
        for name in names {
            let series = ["{", " ", "_bucket{"].map(|rest| format!("\n{name}{rest}"));
            assert!(series.iter().any(|it| exported.contains(it)), "no {name} in:\n{exported}");
        }
    }
}
