use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::model::selector::LabelSelector;
use crate::testing::{cluster_of, object, pick};

/// All that queries can see, with names in place of ids.
fn describe(cluster: &Cluster) -> Vec<String> {
    let (nodes, pods) = (cluster.nodes(), cluster.pods());
    let names = |set: NodeSet| set.iter().map(|id| nodes.name(id)).collect::<BTreeSet<_>>();
    let groups = |ids: Vec<GroupId>| -> BTreeSet<String> {
        let describe = |group: &Group| {
            let on = |p: &Placed| (nodes.name(p.node), p.count, p.terminating, p.unready);
            let placed: BTreeSet<_> = group.placed.iter().map(on).collect();
            format!("{:?} {placed:?} {}", group.shape, group.pending)
        };
        ids.into_iter().map(|id| describe(pods.group(id))).collect()
    };

    let mut lines = vec![
        format!("cordoned {:?}", names(nodes.cordoned().clone())),
        format!("young {:?}", names(nodes.created_since(1).collect())),
        format!("sign {:?}", cluster.growth_sign(0)),
        format!("lowest priority {:?}", pods.lowest_bound_priority()),
    ];
    for stride in 1..4 {
        let (some, mut sum) = (nodes.all().filtered(|id| id % stride == 0), Usage::default());
        for id in some.iter() {
            sum.allocatable.add(nodes.allocatable(id), 1);
            sum.used.add(nodes.used(id), 1);
        }
        assert_eq!(nodes.total_usage(&some), sum);
    }
    for id in nodes.all().iter() {
        let ports: BTreeSet<_> = nodes.usage(id).host_ports.iter().map(|p| p.host_port).collect();
        let count = nodes.usage(id).host_ports.len();
        assert_eq!(pods.on_node(id).count() as i64, nodes.used(id).get("pods").unwrap());
        lines.push(format!("{} {:?} {ports:?} {count}", nodes.name(id), nodes.used(id)));
    }
    for key in nodes.label_keys() {
        let topology = nodes.topology(key).unwrap();
        lines.push(format!("{key} {:?} {}", names(nodes.with_key(key)), topology.is_per_node()));
        for domain in topology.domains() {
            let members = names(topology.members(domain).to_set());
            lines.push(format!("{key}={} {members:?}", topology.value(domain)));
        }
    }
    lines.extend(nodes.taints().map(|(taint, on)| format!("{taint} {:?}", names(on.to_set()))));
    lines.extend(nodes.sizes().map(|(size, of)| format!("{size:?} {:?}", names(of.to_set()))));
    for namespace in ["a", "b"] {
        lines.push(format!("{namespace} {:?}", groups(pods.in_namespace(namespace).collect())));
        for app in ["x", "y"] {
            let labels = [("app", Text::from(app))].into_iter().collect();
            let repelling = groups(pods.with_anti_affinity_to(namespace, &labels));
            let selector = LabelSelector { match_labels: labels, ..Default::default() };
            let matching =
                groups(pods.matching(Some(namespace), &selector, |_| Ok::<_, ()>(())).unwrap());
            lines.push(format!("{namespace} {app} {matching:?} {repelling:?}"));
            if let Ok(Matched::Counted(counts)) =
                pods.counted(Some(namespace), &selector, |_| Ok::<_, ()>(()))
            {
                let all = pods.in_namespace(namespace).map(|id| pods.group(id));
                let fresh = SelectorCounts::take(Some(namespace), &selector, all);
                assert_eq!((&counts.placed, counts.pending), (&fresh.placed, fresh.pending));
            }
        }
    }
    for kind in Kind::ALL {
        lines.push(format!(
            "{kind} {} {:?}",
            cluster.count(*kind),
            cluster.namespaces_holding(*kind)
        ));
    }
    lines.sort();
    lines
}

fn random_object(rng: &mut fastrand::Rng) -> Value {
    let node = format!("n{}", rng.u8(..30));
    let app = json!({"app": pick(rng, &["x", "y"])});
    match rng.u8(..7) {
        0..3 => json!({
            "kind": "Node",
            "metadata": {
                "name": node,
                "labels": {
                    "host": node,
                    "all": "same",
                    pick(rng, &["zone", "rack", "cloud.google.com/gke-nodepool"]): pick(rng, &["1", "2"]),
                },
                "creationTimestamp": pick(rng, &[None, Some("2026-01-01T00:00:00Z")]),
            },
            "spec": {
                "unschedulable": rng.bool(),
                "taints": vec![json!({"key": pick(rng, &["t", "u"]), "effect": "NoSchedule"}); rng.usize(..3)],
            },
            "status": {"allocatable": {"cpu": rng.u8(1..3)}},
        }),
        3..6 => json!({
            "kind": "Pod",
            "metadata": {
                "name": format!("p{}", rng.u8(..25)),
                "namespace": pick(rng, &["a", "b"]),
                "labels": app,
                "deletionTimestamp": pick(rng, &[None, None, Some("2026-01-01T00:00:00Z")]),
            },
            "spec": {
                "nodeName": pick(rng, &["", "n0", "n1", &node]),
                "containers": [{
                    "resources": {"requests": {pick(rng, &["cpu", "a.io/gpu"]): 1}},
                    "ports": [{"hostPort": pick(rng, &[0, 80])}],
                }],
                "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
                    vec![json!({"labelSelector": {"matchLabels": app}, "topologyKey": "zone"}); rng.usize(..3)]
                }},
            },
            "status": {
                "phase": pick(rng, &["Running", "Running", "Succeeded"]),
                "conditions": [{"type": "Ready", "status": pick(rng, &["True", "False"])}],
            },
        }),
        _ => {
            json!({"kind": "ResourceQuota", "metadata": {"name": "q", "namespace": pick(rng, &["a", "b"])}})
        }
    }
}

#[test]
fn after_any_events_the_index_equals_one_built_fresh() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut cluster, mut alive) = (Cluster::default(), BTreeMap::new());
        for step in 0..400 {
            // This starts counted, which the later events have to keep up to date.
            if step % 100 == 99 {
                describe(&cluster);
            }
            let json = random_object(&mut rng);
            let record = Record::from(object(&json));
            let key = record.key.clone();
            if rng.u8(..4) == 0 {
                // An object can turn unreadable before it goes.
                if rng.bool() {
                    cluster.apply(Record::unreadable(key.clone()));
                }
                cluster.delete(&key);
                alive.remove(&key);
            } else {
                if !cluster.already_has(&record) {
                    cluster.apply(record);
                }
                assert!(
                    key.kind == Kind::ResourceQuota || cluster.already_has(&object(&json).into())
                );
                alive.insert(key, json);
            }
        }
        assert_eq!(describe(&cluster), describe(&cluster_of(alive.values())), "seed {seed}");

        alive.keys().for_each(|key| cluster.delete(key));
        assert_eq!(describe(&cluster), describe(&Cluster::default()), "seed {seed}");
    }
}

#[test]
fn a_quota_without_status_is_counted_from_the_objects() {
    let pod = |name, phase| {
        let containers = json!([{"resources": {"limits": {"cpu": "300m"}}}]);
        json!({"kind": "Pod", "metadata": {"name": name}, "spec": {"containers": containers}, "status": {"phase": phase}})
    };
    let hard = json!({"cpu": "9", "pods": "9", "count/pods": "9", "services.nodeports": "9"});
    let cluster = cluster_of([
        &json!({"kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": hard}}),
        &json!({"kind": "Service", "metadata": {"name": "s"}, "spec": {"type": "NodePort", "ports": [{}, {}]}}),
        &pod("a", "Running"),
        &pod("b", "Pending"),
        &pod("c", "Failed"),
    ]);
    assert_eq!(
        json!(
            cluster
                .get::<crate::kinds::resource_quota::ResourceQuota>("default", "q")
                .unwrap()
                .status
                .used
        ),
        json!({"cpu": "600m", "pods": "2", "count/pods": "3", "services.nodeports": "2"})
    );
}

#[test]
fn a_view_is_the_changed_cluster_and_leaves_the_index_as_it_was() {
    for seed in 0..20 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let objects: Vec<Value> = (0..600).map(|_| random_object(rng)).collect();
        let (cluster, mut changed) = (cluster_of(&objects), cluster_of(&objects));
        let (before, mut view) = (describe(&cluster), cluster.clone());
        for json in (0..50).map(|_| random_object(rng)).collect::<Vec<_>>() {
            let is_deleted = rng.bool();
            for cluster in [&mut view, &mut changed] {
                let record = Record::from(object(&json));
                if is_deleted { cluster.delete(&record.key) } else { cluster.apply(record) }
            }
        }
        assert_eq!(
            (describe(&view), describe(&cluster)),
            (describe(&changed), before),
            "seed {seed}"
        );
    }
}

#[test]
fn a_view_copies_only_what_it_changes() {
    let pod = |name: usize| json!({"kind": "Pod", "metadata": {"name": name.to_string(), "labels": {"n": name.to_string()}}, "spec": {"nodeName": "n"}});
    let node = json!({"kind": "Node", "metadata": {"name": "n", "labels": {"zone": "a"}}});
    let cluster = cluster_of(&(0..1000).map(pod).chain([node]).collect::<Vec<_>>());
    let mut view = cluster.clone();
    view.apply(object(&pod(1000)).into());
    assert!(std::ptr::eq(view.pods().group(0), cluster.pods().group(0)));
    assert!(std::ptr::eq(
        view.nodes().topology("zone").unwrap(),
        cluster.nodes().topology("zone").unwrap()
    ));
    assert_eq!([&view, &cluster].map(|it| it.count(Kind::Pod)), [1001, 1000]);
}
