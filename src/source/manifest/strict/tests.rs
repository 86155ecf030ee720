use super::*;
use crate::source::manifest::tests::only;

/// The errors, then the warnings.
fn report(text: &str) -> Vec<String> {
    let Mistakes { errors, warnings } = mistakes(&only(text));
    let warnings = warnings.iter().map(|warning| format!("warning: {warning}"));
    errors.iter().map(Error::to_string).chain(warnings).collect()
}

/// The container's extra field is on line 6, and the pod's on line 7.
fn pod(container: &str, spec: &str) -> Vec<String> {
    report(&format!(
        "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - name: app\n    {container}\n  {spec}\n"
    ))
}

#[test]
fn every_kind_reveals_its_fields() {
    for kind in KINDS.iter() {
        assert!(
            matches!(kind.schema, Schema::Struct(name, _) if name == kind.name),
            "{}",
            kind.name
        );
    }
}

#[test]
fn what_kubectl_accepts_passes() {
    let resources = "resources: {limits: {cpu: 0.5, memory: 129e6, a.io/b: 1, hugepages-2Mi: 2Mi}}";
    assert_eq!(pod(resources, "tolerations: [{key: a, effect: ''}]\n  affinity:"), [""; 0]);
    assert_eq!(pod("livenessProbe: {httpGet: {port: http}}", "\nstatus: {new: 1}"), [""; 0]);
    for header in ["serving.knative.dev/v1\nkind: Service", "v1\nkind: Node", "v1\nkind: Secret"] {
        assert_eq!(report(&format!("apiVersion: {header}\nanything: 1")), [""; 0]);
    }
}

#[test]
fn mistakes_in_a_container_are_named() {
    for (field, expected) in [
        ("resources: {limits: {memoty: 2Gi}}", "memoty: unknown resource. Did you mean memory?"),
        ("resources: {limits: {gpu: 1}}", "needs its domain"),
        ("resources: {limits: {cpu: 1 core}}", "1 core"),
        ("resources: {limits: {cpu: -1}}", "must not be negative"),
        ("resources: {limit: {}}", "no such field. Did you mean limits?"),
        ("limits: {}", "Container has no such field. Does it belong under resources?"),
        ("env: [{name: A, value: yes}]", "expected text, found true. Put it in quotes."),
        ("ports: {containerPort: 80}", "expected a list, found a mapping. Is a dash missing?"),
        ("ports: [{hostPort: '80'}]", "expected a whole number, found \"80\""),
    ] {
        let [error] = pod(field, "").try_into().unwrap();
        assert!(
            error.starts_with("in:6: spec.containers[0].") && error.contains(expected),
            "{error}"
        );
    }
}

#[test]
fn mistakes_in_scheduling_rules_are_named() {
    for (field, expected) in [
        ("affinity: {nodeAntiAffinity: {}}", "Did you mean nodeAffinity, with the operator NotIn"),
        (
            "affinity: {nodeAffinity: {requiredDuringSchedulingRequiredDuringExecution: {}}}",
            "Did you mean requiredDuringSchedulingIgnoredDuringExecution?",
        ),
        ("tolerations: [{effect: noschedule}]", "Did you mean NoSchedule?"),
        (
            "topologySpreadConstraints: [{maxSkew: 0, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]",
            "must be at least 1",
        ),
        ("tolerations: [{key: a, operator: Exists, value: b}]", "Exists takes no value"),
        ("tolerations: [{effect: NoSchedule}]", "must be Exists when there is no key"),
        (
            "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a, labelSelector: {matchExpressions: [{key: a, operator: NotIn}]}}]}}",
            "values: the operator NotIn takes at least one value",
        ),
        ("tolerations: [{key: 'gpu=true'}]", "key: \"gpu=true\" is not a valid key"),
        ("tolerations: [{key: a, tolerationSeconds: 5}]", "needs effect NoExecute"),
        ("tolerations: [{operator: In}]", "Use one of Equal, Exists"),
        (
            "topologySpreadConstraints: [{maxSkew: 1, topologyKey: a}]",
            "whenUnsatisfiable is missing",
        ),
    ] {
        let [error] = pod("", field).try_into().unwrap();
        assert!(error.starts_with("in:7: spec.") && error.contains(expected), "{error}");
    }
}

#[test]
fn mistakes_in_a_workload_are_named() {
    let deployment = |label: &str, rolling: &str| {
        report(&format!(
            "{{apiVersion: apps/v1, kind: Deployment, spec: {{selector: {{matchLabels: {{app: web}}}}, \
             strategy: {{rollingUpdate: {{{rolling}}}}}, \
             template: {{metadata: {{labels: {{{label}}}}}, spec: {{containers: []}}}}}}}}"
        ))
    };
    assert_eq!(deployment("app: web", "maxSurge: 0, maxUnavailable: 1%"), [""; 0]);
    for (label, rolling, expected) in [
        ("app: wbe", "", "spec.selector: does not match the template's labels"),
        ("app: web", "maxSurge: '1'", "expected a number or a percentage, found \"1\""),
        ("app: web", "maxSurge: 0%, maxUnavailable: 0", "cannot be 0 when maxSurge is 0"),
        ("app: web, podfit.io/placement: 'no'", "", "podfit ignores \"no\". Use skip."),
    ] {
        let [mistake] = deployment(label, rolling).try_into().unwrap();
        assert!(mistake.contains(expected), "{mistake}");
    }
}

#[test]
fn likely_slips_are_warnings() {
    assert_eq!(
        pod("resources: {requests: {cpu: 512m, memory: 512m}}", "hostPID: true\n  hostPID: false"),
        [
            "warning: in:6: spec.containers[0].resources.requests.memory: \
             512m means 512 thousandths of a byte. Did you mean 512Mi?",
            "warning: in:8: \"hostPID\" is given twice, and only this one counts",
        ]
    );
    assert_eq!(pod("resources: {requests: {memory: 1181116006400m}}", ""), [""; 0]);
    let [device] = pod("resources: {requests: {a.io/gpu: 1}}", "").try_into().unwrap();
    assert!(
        device.starts_with("warning") && device.ends_with("Set its limit to 1 too."),
        "{device}"
    );
    assert_eq!(
        pod("resources: {requests: {deviceclass.resource.kubernetes.io/gpu: 1}}", ""),
        [""; 0]
    );
}

#[test]
fn a_misnamed_kind_is_not_passed_over() {
    for (api_version, kind, expected) in [
        (
            "extensions/v1beta1",
            "Deployment",
            "in:1: apiVersion: extensions/v1beta1 has no Deployment. Use apps/v1.",
        ),
        (
            "apps/v1",
            "deploymnet",
            "in:2: kind: apps/v1 has no deploymnet. Did you mean Deployment?",
        ),
        ("apps/v1", "Deploy", "Did you mean Deployment?"),
        ("v1", "deployment", "Did you mean Deployment of apps/v1?"),
        ("policy/v1beta1", "PodDisruptionBudget", "--api-versions policy/v1/PodDisruptionBudget."),
    ] {
        let [error] =
            report(&format!("apiVersion: {api_version}\nkind: {kind}")).try_into().unwrap();
        assert!(error.ends_with(expected), "{error}");
    }
}

#[test]
fn a_field_of_an_earlier_version_passes() {
    assert_eq!(pod("", "workloadRef: {name: w, podGroup: g}"), [""; 0]);
}
