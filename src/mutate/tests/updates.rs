use super::*;

/// The resources of a pod that was created with `own`, and is then resized to `wanted`.
fn resized(config: &str, own: &str, wanted: &str) -> Value {
    let world = world(&[], config);
    let with =
        |resources: &str| pod(&format!("containers: [{{name: app, resources: {{{resources}}}}}]"));
    let (old, mut new) = (mutate(&world, &with(own)).0, with(wanted));
    let [new_pod, old_pod] = [&new, &old].map(|pod| serde_json::from_value(pod.clone()).unwrap());
    let mutation = world.engine().restore(&"shop".into(), &new_pod, &old_pod, true).unwrap();
    json_patch::patch(&mut new, &mutation.patch).unwrap();
    assert_eq!(
        [&new["metadata"], &new["spec"]["tolerations"]],
        [&old["metadata"], &old["spec"]["tolerations"]]
    );
    new["spec"]["containers"][0]["resources"].take()
}

#[test]
fn a_default_follows_the_amount_that_is_resized() {
    const ALWAYS: &str = "defaults: [{limits: {cpu: 1}, injectLimits: always}]";
    for (config, own, wanted, expected) in [
        ("", "requests: {cpu: '1'}", "requests: {cpu: '2'}", "requests: {cpu: '2', memory: 128Mi}"),
        (
            "",
            "requests: {cpu: '1'}",
            "requests: {cpu: '1', memory: 128Mi}, limits: {memory: 64Mi}",
            "requests: {cpu: '1', memory: 64Mi}, limits: {memory: 64Mi}",
        ),
        (
            ALWAYS,
            "requests: {cpu: 500m}",
            "requests: {cpu: 600m}",
            "requests: {cpu: 600m}, limits: {cpu: '1'}",
        ),
        (
            ALWAYS,
            "requests: {cpu: 500m}",
            "requests: {cpu: '2'}, limits: {cpu: '1'}",
            "requests: {cpu: '2'}, limits: {cpu: 2500m}",
        ),
        (
            ALWAYS,
            "requests: {cpu: '1'}",
            "requests: {cpu: 500m}",
            "requests: {cpu: 500m}, limits: {cpu: 500m}",
        ),
        (
            ALWAYS,
            "requests: {cpu: 500m}",
            "requests: {cpu: '3'}, limits: {cpu: '2'}",
            "requests: {cpu: '3'}, limits: {cpu: '2'}",
        ),
    ] {
        assert_eq!(resized(config, own, wanted), yaml(expected), "{own} to {wanted}");
    }
}
