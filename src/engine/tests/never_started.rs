//! Templates that are stored, and whose pods are then refused or never start.

use super::storage;
use super::{APART, NEW_IMAGE, one_node};
use crate::diagnostic::Verdict::{Unknown, Waits};
use crate::testing::*;

const ROOT: &str = "securityContext: {runAsNonRoot: true}, initContainers: [{name: chown, securityContext: {runAsUser: 0}}]";

fn deployment(spec: &str) -> serde_json::Value {
    workload("Deployment", 1, spec)
}

#[test]
fn root_under_run_as_non_root_is_denied_unless_the_container_says_otherwise() {
    one_node().create(&deployment(ROOT)).assert_denied("container chown can never start");
    one_node().create(&pod(ROOT)).assert_denied("runAsUser: 0");
    let allowed = ROOT.replace("runAsUser: 0", "runAsUser: 0, runAsNonRoot: false");
    one_node().create(&deployment(&allowed)).assert_silent();
}

#[test]
fn root_is_no_problem_on_windows_even_before_its_first_node() {
    let pool = "nodePools: [{name: win, labels: {kubernetes.io/os: windows, pool: win}}]";
    let world = World::of(&[node("n", "kubernetes.io/os: linux", "")]).configured(pool);
    let create =
        |selector| world.create(&deployment(&format!("{ROOT}, nodeSelector: {{{selector}}}")));
    for selector in ["kubernetes.io/os: windows", "pool: win"] {
        create(selector).assert_warned(Waits, "can add a node");
    }
    create("kubernetes.io/os: linux").assert_denied("can never start");
}

#[test]
fn a_repeated_label_key_in_an_affinity_term_is_dropped_before_1_31() {
    let repeated = APART.replace("WEB,", "WEB, matchLabelKeys: [app],");
    let create = |version| {
        let kubelet = format!("status: {{nodeInfo: {{kubeletVersion: {version}}}}}");
        World::of(&[node("n", "", &kubelet)]).create(&workload("ReplicaSet", 1, &repeated))
    };
    create("v1.30.4").assert_silent();
    create("v1.31.0").assert_denied("both matchLabelKeys");
}

#[test]
fn another_webhook_may_mend_an_invalid_pod_but_not_a_wrong_priority() {
    let rules =
        "rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]";
    let webhook = format!("webhooks: [{{name: mend.example.com, {rules}}}]");
    let world = World::of(&[
        node("n", "", ""),
        named("MutatingWebhookConfiguration", "mend", &webhook),
        named("PriorityClass", "high", "value: 5"),
    ]);
    for spec in [ROOT, "containers: [{name: app, image: 'app '}]"] {
        world.create(&deployment(spec)).assert_warned(Unknown, "mend.example.com changes that");
    }
    world.create(&deployment("priority: 5")).assert_denied("its priority 5 is not the 0");
    // An image trigger fills this one in.
    one_node().create(&deployment("containers: [{name: app, image: ' '}]")).assert_silent();
}

#[test]
fn a_long_name_is_denied_only_where_no_likely_hash_is_short_enough() {
    let named = |length| {
        let name = format!("metadata: {{name: {}}}", "s".repeat(length));
        one_node().create(&edited(&workload("StatefulSet", 1, ""), &name))
    };
    named(52).assert_silent();
    named(53).assert_warned(Waits, "with most templates");
    named(57).assert_denied("at most 52 characters");
}

#[test]
fn an_ephemeral_volume_is_held_to_the_limit_range_and_the_quota() {
    let volume = "volumes: [{name: tmp, ephemeral: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 2Gi}}}}}}]";
    let range = named(
        "LimitRange",
        "r",
        "spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1Gi}}]}",
    );
    let quota = |hard| {
        storage::world(&[named(
            "ResourceQuota",
            "q",
            &format!("spec: {{hard: {{requests.storage: {hard}}}}}"),
        )])
    };
    for object in [pod(volume), deployment(volume)] {
        storage::world(std::slice::from_ref(&range))
            .create(&object)
            .assert_denied("maximum storage usage");
        quota("1Gi").create(&object).assert_denied("requests.storage=2Gi");
        quota("5Gi").create(&object).assert_silent();
    }
    quota("5Gi").create(&workload("ReplicaSet", 3, volume)).assert_denied("3 replicas need");

    let mut world = quota("1Gi");
    let claims = "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [persistentvolumeclaims]}";
    let webhook = format!("webhooks: [{{name: size.example.com, rules: [{claims}]}}]");
    world.add(&named("MutatingWebhookConfiguration", "size", &webhook));
    for object in [pod(volume), deployment(volume)] {
        world.create(&object).assert_warned(Unknown, "size.example.com changes the claim");
    }

    let job =
        |count| edited(&workload("Job", 1, volume), &format!("spec: {{completions: {count}}}"));
    quota("5Gi").create(&job(2)).assert_silent();
    quota("5Gi").create(&job(3)).assert_warned(Waits, "3 pods need requests.storage=6Gi");
    let cron_job =
        merged(named("CronJob", "web", ""), serde_json::json!({"spec": {"jobTemplate": job(1)}}));
    quota("5Gi").create(&cron_job).assert_warned(Waits, "4 pods need");

    let (old, mut world) = (deployment(volume), quota("2Gi"));
    running(&old, &["a"]).iter().for_each(|object| world.add(object));
    world.update(&old, &edited(&old, NEW_IMAGE)).assert_denied("requests.storage=4Gi");
}

#[test]
fn a_daemon_set_needs_its_selector_and_tolerations_in_its_template() {
    let class =
        "scheduling: {nodeSelector: {vm: 'on'}, tolerations: [{key: vm, operator: Exists}]}";
    let sandbox = node("s", "vm: 'on'", "spec: {taints: [{key: vm, effect: NoSchedule}]}");
    let world = World::of(&[node("n", "", ""), sandbox, named("RuntimeClass", "vm", class)]);
    let create = |spec: &str| {
        world.create(&workload("DaemonSet", 1, &format!("runtimeClassName: vm, {spec}")))
    };
    create("").assert_warned(
        Waits,
        "1 node would get a pod that stays Pending, and 1 node would get no pod",
    );
    create("nodeSelector: {vm: 'on'}")
        .assert_warned(Waits, "only admission adds a toleration of vm");
    create("nodeSelector: {vm: 'on'}, tolerations: [{key: vm, operator: Exists}]").assert_silent();
}

#[test]
fn a_node_of_another_system_must_be_ruled_out() {
    let world =
        World::of(&["linux", "windows"].map(|os| node(os, &format!("kubernetes.io/os: {os}"), "")));
    world.create(&pod("")).assert_warned(Waits, "may land on a windows node");
    world.create(&pod("os: {name: windows}")).assert_warned(Waits, "kubernetes.io/os=windows");
    for os in ["linux", "windows"] {
        world.create(&pod(&format!("nodeSelector: {{HOST: {os}}}"))).assert_silent();
    }
    world
        .create(&pod("os: {name: linux}, nodeSelector: {HOST: windows}"))
        .assert_warned(Waits, "would land");
}

#[test]
fn a_surge_counts_with_the_sidecar_that_the_running_pods_carry() {
    let old = deployment(&requesting("cpu: 1"));
    let update = |hard: u8| {
        let mut objects = running(&old, &["n"]);
        let proxy = yaml("name: proxy, resources: {requests: {cpu: 1}}");
        objects[2]["spec"]["containers"].as_array_mut().unwrap().push(proxy);
        let quota = named("ResourceQuota", "team", &format!("spec: {{hard: {{cpu: {hard}}}}}"));
        objects.extend([node("n", "", ""), quota]);
        let mut new = old.clone();
        new["spec"]["template"]["spec"]["containers"][0]["image"] = "v2".into();
        World::of(&objects).update(&old, &new)
    };
    update(3).assert_warned(Waits, "with the sidecars that its pods carry");
    update(4).assert_silent();
}

#[test]
fn a_pool_adds_no_node_beyond_its_limits() {
    let pool =
        |entries| named("NodePool", "few", &format!("spec: {{limits: {{nodes: 2}}}}, {entries}"));
    let own = |name| node(name, "karpenter.sh/nodepool: few", "");
    let world = World::of(&[own("a"), pool("")]);
    world.create(&workload("ReplicaSet", 3, APART)).assert_warned(Waits, "limited to nodes=2");

    let old = workload("Deployment", 2, APART);
    let update = |nodes| {
        let objects = [running(&old, &["a", "b"]), vec![own("a"), own("b"), pool(nodes)]].concat();
        World::of(&objects).update(&old, &edited(&old, NEW_IMAGE))
    };
    update("status: {nodes: 2}").assert_warned(Waits, "hang");
}

#[test]
fn a_node_must_declare_a_feature_once_any_node_declares_one() {
    let restarts =
        pod("containers: [{name: app, restartPolicyRules: [{action: RestartAllContainers}]}]");
    let declaring =
        |all| World::of(&[node("n", "", &format!("status: {{declaredFeatures: [{all}]}}"))]);
    declaring("Other")
        .create(&restarts)
        .assert_warned(Waits, "RestartAllContainersOnContainerExits");
    declaring("RestartAllContainersOnContainerExits").create(&restarts).assert_silent();
    declaring("").create(&restarts).assert_silent();
}

#[test]
fn a_claim_needs_a_volume_that_can_be_made_and_used() {
    let mounting = pod("volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]");
    let create = |claim: &str, more: &[serde_json::Value]| {
        storage::world(&[&[storage::claim("data", claim)], more].concat()).create(&mounting)
    };
    create("selector: {matchLabels: {a: b}}", &[]).assert_warned(Waits, "has a selector");
    let free = [storage::volume("free", "ZONE", "a")];
    create("storageClassName: local", &free).assert_silent();
    create("storageClassName: local, volumeAttributesClassName: fast", &free)
        .assert_warned(Waits, "volumeAttributesClassName");
    let bound = storage::bound("data", "ZONE", "a");
    storage::world(&bound[..1]).create(&mounting).assert_warned(Waits, "which does not exist");

    let driver = |spec| named("CSIDriver", "disk.io", &format!("spec: {{{spec}: true}}"));
    let capacity = |size| {
        let entries = format!(
            "storageClassName: disks, nodeTopology: {{matchLabels: {{ZONE: b}}}}, capacity: {size}"
        );
        [driver("storageCapacity"), named("CSIStorageCapacity", "b", &entries)]
    };
    create("", &capacity("2Gi")).assert_silent();
    create("", &capacity("1Gi")).assert_warned(Waits, "a lack of free storage");
    let chosen = "metadata: {annotations: {volume.kubernetes.io/selected-node: a}}, status: {phase: Pending}";
    let being_made = [edited(&storage::claim("data", ""), chosen)];
    create("", &[&capacity("1Gi")[..], &being_made].concat()).assert_silent();

    let required = driver("preventPodSchedulingIfMissing");
    create("", std::slice::from_ref(&required)).assert_warned(Waits, "the CSI driver disk.io");
    create("", &[required, named("CSINode", "a", "spec: {drivers: [{name: disk.io}]}")])
        .assert_silent();
}
