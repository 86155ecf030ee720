//! Random claims and slices against the real scheduler. The pods that it binds stay for the next case.

use std::process::Command;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::PLAIN;
use super::generate::{Dice, items, without_nulls};
use super::run::{Fault, Plan, Round};
use crate::support::objects::{container, merged, namespace, node, pod, workload};
use crate::support::{Api, ControlPlane, Options, object_path, wait_for};

const CASES_PER_CLUSTER: usize = 8;
const VERSION: &str = "resource.k8s.io/v1";
const GPUS: &str = "gpu.example.com";
const NICS: &str = "nic.example.com";
const EXTENDED: &str = "example.com/gpu";
/// The scheduler may turn a pod down before it has seen the newest objects, and then tries again.
const PATIENCE: Duration = Duration::from_secs(8);

#[test]
#[ignore = "needs K8S_BIN"]
fn a_pod_that_fits_gets_its_devices() {
    let outcomes = &["fits, and bound", "waits, and Pending"];
    Plan { name: "devices", quick_cases: 96, cases_per_round: CASES_PER_CLUSTER as u64, outcomes }
        .run(start, play);
}

fn start() -> ControlPlane {
    let gates = vec!["--feature-gates=DRAExtendedResource=true,DRADeviceTaints=true".to_owned()];
    // With that gate, the scheduler does not start without this API.
    let taint_rules = "--runtime-config=resource.k8s.io/v1alpha3=true".to_owned();
    let cluster = ControlPlane::start_with(Options {
        scheduler: true,
        controllers: &["resourceclaim-controller"],
        api_server_flags: [gates.clone(), vec![taint_rules]].concat(),
        scheduler_flags: gates,
        scheduler_settings: json!({"podInitialBackoffSeconds": 1, "podMaxBackoffSeconds": 1}),
        ..Options::api_only()
    });
    for (name, spec) in [
        ("gpus", json!({"selectors": [cel(&of_driver(GPUS))], "extendedResourceName": EXTENDED})),
        ("large", json!({"selectors": [cel(&of_driver(GPUS)), cel("OWN.model == 'large'")]})),
        ("nics", json!({"selectors": [cel(&of_driver(NICS))]})),
    ] {
        cluster.api.create(&object("DeviceClass", None, name, spec)).ok();
    }
    cluster
}

fn of_driver(driver: &str) -> String {
    format!("device.driver == '{driver}'")
}

fn cel(expression: &str) -> Value {
    let own = expression.replace("OWN", "device.attributes[device.driver]");
    json!({"cel": {"expression": own.replace("MEMORY", "device.capacity[device.driver].memory")}})
}

fn object(kind: &str, namespace: Option<&str>, name: &str, spec: Value) -> Value {
    without_nulls(json!({"apiVersion": VERSION, "kind": kind,
        "metadata": {"namespace": namespace, "name": name}, "spec": spec}))
}

fn device(rng: &mut Rng, name: String) -> Value {
    json!({"name": name,
        "attributes": {
            "model": {"string": rng.pick(&["small", "large"])},
            "firmware": {"version": rng.pick(&["1.2.0", "1.10.0"])},
            "fast": rng.maybe(70, |rng| json!({"bool": rng.bool()})),
            "example.com/numa": rng.maybe(90, |rng| json!({"int": rng.u8(..2)})),
        },
        "capacity": {"memory": {"value": rng.pick(&["8Gi", "16Gi", "40G"])}},
        "taints": rng.maybe_pick(10, &[json!([{"key": "worn", "effect": "NoSchedule"}])]),
    })
}

/// A pool of one or two slices. Some lack a slice, and some have one left from an earlier generation.
fn pool(rng: &mut Rng, driver: &str, name: &str, reach: &Value) -> Vec<Value> {
    let (count, mut slices) = (rng.usize(1..=2), Vec::new());
    let promised = count + usize::from(rng.percent(4));
    for (at, generation) in (0..count).map(|at| (at, 2)).chain(rng.percent(10).then_some((9, 1))) {
        let devices: Vec<_> =
            (0..rng.usize(1..=4)).map(|n| device(rng, format!("d{at}-{n}"))).collect();
        let pool = json!({"name": name, "generation": generation, "resourceSliceCount": promised});
        let spec =
            merged(json!({"driver": driver, "pool": pool, "devices": devices}), reach.clone());
        slices.push(object("ResourceSlice", None, &format!("{name}-{}-{at}", &driver[..3]), spec));
    }
    slices
}

fn exact_request(rng: &mut Rng) -> Value {
    let selectors = [
        "OWN.model == 'small'",
        "OWN.model in ['large', 'huge']",
        "OWN.model == 'huge'",
        "MEMORY.compareTo(quantity('16Gi')) >= 0",
        "OWN.firmware.isGreaterThan(semver('1.9.0'))",
        "has(OWN.fast) && OWN.fast",
        "cel.bind(own, OWN, own.model.startsWith('s') || own.firmware.minor() == 10)",
        "!has(device.attributes['example.com'].numa) || device.attributes['example.com'].numa == 0",
        "OWN.fast",
    ];
    let takes_all = rng.percent(10);
    json!({
        "deviceClassName": if rng.percent(2) { "absent" } else { rng.pick(&["gpus", "gpus", "large", "nics"]) },
        "selectors": rng.maybe(40, |rng| json!([cel(rng.pick(&selectors))])),
        "allocationMode": takes_all.then_some("All"),
        "count": (!takes_all).then(|| rng.pick(&[1, 1, 1, 2, 2, 3])),
        "tolerations": rng.maybe_pick(30, &[json!([{"key": "worn", "operator": "Exists"}])]),
    })
}

fn claim_spec(rng: &mut Rng) -> Value {
    let request = |rng: &mut Rng, name: &str| match rng.percent(25) {
        true => {
            let alternatives = ["x", "y"].map(|it| merged(exact_request(rng), json!({"name": it})));
            json!({"name": name, "firstAvailable": alternatives})
        }
        false => json!({"name": name, "exactly": exact_request(rng)}),
    };
    let names = &["a", "b"][..rng.pick(&[1, 1, 2])];
    let constraint = |rng: &mut Rng| {
        let attribute =
            rng.pick(&["example.com/numa", "example.com/numa", "gpu.example.com/model"]);
        json!([{"matchAttribute": attribute, "requests": rng.maybe_pick(30, &[json!(["a"])])}])
    };
    let requests: Vec<_> = names.iter().map(|name| request(rng, name)).collect();
    json!({"devices": {"requests": requests, "constraints": rng.maybe(30, constraint)}})
}

/// The nodes and their slices.
fn hardware(rng: &mut Rng, site: &str) -> Vec<Value> {
    let mut objects = Vec::new();
    for name in (0..rng.usize(2..=4)).map(|at| format!("{site}-n{at}")) {
        objects.push(node(&name, json!({"site": site, "rack": rng.pick(&["1", "2"])})));
        for (driver, chance) in [(GPUS, 90), (NICS, 50)] {
            if rng.percent(chance) {
                objects.extend(pool(rng, driver, &name, &json!({"nodeName": name})));
            }
        }
    }
    let is = |key, value| json!({"key": key, "operator": "In", "values": [value]});
    let terms = json!([{"matchExpressions": [is("site", site), is("rack", "1")]}]);
    if rng.percent(40) {
        let reach = json!({"nodeSelector": {"nodeSelectorTerms": terms}});
        objects.extend(pool(rng, NICS, &format!("{site}-rack"), &reach));
    }
    objects
}

/// A pod's spec, with the claims and templates that it is the first to name.
fn case(rng: &mut Rng, site: &str, number: usize, shared: &mut Vec<String>) -> (Value, Vec<Value>) {
    let (mut entries, mut objects) = (Vec::new(), Vec::new());
    for at in 0..rng.pick(&[0, 1, 1, 1, 1, 1, 1, 2]) {
        let name = format!("c{number}-{at}");
        entries.push(if !shared.is_empty() && at == 0 && rng.percent(15) {
            json!({"name": name, "resourceClaimName": rng.pick(shared)})
        } else if rng.percent(25) {
            objects.push(object("ResourceClaim", Some(site), &name, claim_spec(rng)));
            shared.push(name.clone());
            json!({"name": name, "resourceClaimName": name})
        } else {
            let spec = json!({"spec": claim_spec(rng)});
            objects.push(object("ResourceClaimTemplate", Some(site), &name, spec));
            json!({"name": name, "resourceClaimTemplateName": name})
        });
    }
    let limits = json!({"cpu": rng.pick(&["100m", "1"]), EXTENDED: entries.is_empty().then(|| rng.u8(1..=3))});
    let containers = [container(json!({"limits": limits}))];
    let spec = json!({"nodeSelector": {"site": site}, "resourceClaims": entries, "containers": containers});
    (without_nulls(spec), objects)
}

fn play(cluster: &ControlPlane, round: &mut Round) {
    let (api, site) = (&cluster.api, &format!("s{}", round.seed));
    api.create(&namespace(site)).ok();
    let hardware = hardware(&mut round.rng, site);
    let mut lasting: Vec<Value> = hardware.iter().map(|it| api.create(it).ok()).collect();
    lasting.extend(api.list(&format!("/apis/{VERSION}/deviceclasses")));
    let mut shared = Vec::new();
    for number in 0..CASES_PER_CLUSTER {
        let (spec, objects) = case(&mut round.rng, site, number, &mut shared);
        objects.iter().for_each(|it| drop(api.create(it).ok()));
        let (name, replicas) = (format!("w{number}"), round.rng.pick(&[1, 1, 1, 2, 3]));
        let snapshot = [lasting.clone(), in_namespace(api, site)].concat();
        let result = check(&snapshot, &workload("ReplicaSet", site, &name, replicas, spec.clone()));
        let (verdict, rule) = (result["verdict"].as_str().unwrap(), &result["findings"][0]["rule"]);
        let mut pods = (0..replicas).map(|at| pod(site, &format!("{name}-{at}"), spec.clone()));
        let all_bound = pods.all(|pod| is_bound(api, &pod, verdict == "fits"));

        if verdict != "fits" && result.to_string().contains("All in a later alternative") {
            round.count("not judged");
            continue;
        }
        round.count(match (verdict, all_bound) {
            ("fits", true) => "fits, and bound",
            (_, false) => "waits, and Pending",
            _ if *rule == "device-claim-fails" => "warned of a selector's error, and bound",
            _ => "waits, and bound",
        });
        let fault = match (verdict, all_bound) {
            ("never", _) => Fault::FalseDenial,
            ("fits", false) => Fault::MissedNever,
            ("unknown", _) => Fault::WrongVerdict,
            // One pod leaves nothing to the scheduler's order, and Kubernetes 1.34 uses incomplete pools.
            (_, true) if *rule == "not-schedulable-now" && !has_incomplete_pool(&hardware) => {
                Fault::WrongVerdict
            }
            _ => continue,
        };
        let asked = json!([
            spec["resourceClaims"],
            objects.iter().map(|it| &it["spec"]).collect::<Vec<_>>(),
            hardware.iter().map(|it| &it["spec"]).collect::<Vec<_>>()
        ]);
        round.fail(
            fault,
            &format!("{replicas} of {name}, all bound: {all_bound}\n  {result}\n  {asked}"),
        );
    }
    api.delete_all(&format!("/api/v1/namespaces/{site}/pods"));
    hardware.iter().for_each(|it| drop(api.delete_now(&object_path(it)).ok()));
}

fn has_incomplete_pool(hardware: &[Value]) -> bool {
    let current =
        || hardware.iter().map(|it| &it["spec"]).filter(|it| it["pool"]["generation"] == 2);
    current().any(|slice| {
        let same =
            current().filter(|it| it["driver"] == slice["driver"] && it["pool"] == slice["pool"]);
        slice["pool"]["resourceSliceCount"] != same.count()
    })
}

fn in_namespace(api: &Api, site: &str) -> Vec<Value> {
    let claims = ["resourceclaims", "resourceclaimtemplates"]
        .map(|plural| api.list(&format!("/apis/{VERSION}/namespaces/{site}/{plural}")));
    [claims.concat(), api.list(&format!("/api/v1/namespaces/{site}/pods"))].concat()
}

fn check(cluster: &[Value], manifest: &Value) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": cluster}).to_string();
    for (name, text) in [("c.json", &*list), ("m.json", &manifest.to_string()), ("p.yaml", PLAIN)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let line = "check --snapshot c.json -f m.json --config p.yaml -o json".split(' ');
    let output =
        Command::new(env!("CARGO_BIN_EXE_podfit")).current_dir(&folder).args(line).output();
    let output = output.unwrap();
    let mut report: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    report["results"][0].take()
}

/// A pod that is not bound is deleted, so that it cannot take devices later.
fn is_bound(api: &Api, pod: &Value, is_expected: bool) -> bool {
    let (path, start) = (object_path(&api.create(pod).ok()), Instant::now());
    let is_bound = wait_for("the scheduler has answered", || {
        let pod = api.get(&path).ok();
        let is_refused =
            items(&pod["status"]["conditions"]).iter().any(|it| it["status"] == "False");
        let is_bound = pod["spec"]["nodeName"].is_string();
        (is_bound || (is_refused && (!is_expected || start.elapsed() > PATIENCE)))
            .then_some(is_bound)
    });
    if !is_bound {
        api.delete_now(&path).ok();
    }
    is_bound
}
