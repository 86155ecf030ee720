//! `podfit why` with rights in one namespace only.

use super::*;

#[test]
#[ignore = "needs K8S_BIN"]
fn with_rights_in_one_namespace_the_webhook_is_asked() {
    let stage = &start();
    stage.namespace_with_quota("shop", json!({"pods": "2"}));
    let stuck = [
        deployment("shop", "web", 1, json!({"nodeSelector": {"disk": "sdd"}})),
        pod("shop", "big", cpu("9")),
    ];
    stuck.iter().for_each(|object| stage.add(object));
    eventually("both pods are Pending", || {
        stage.api.list("/api/v1/namespaces/shop/pods").len() == 2
    });

    // The scheduler's user is the tenant here: its own role goes once it has had its say.
    let tenant = || stage.why(User::Scheduler, "-n shop");
    eventually("the scheduler has refused both", || {
        stage.why(User::Admin, "-n shop").to_string().matches("Unschedulable").count() == 2
    });
    let grant = |verbs: &[&str]| {
        stage
            .kubectl
            .run(&format!(
                "create role {0} -n shop --verb {1} --resource pods,deployments,replicasets",
                verbs[0],
                verbs.join(",")
            ))
            .ok();
        stage
            .kubectl
            .run(&format!(
                "create rolebinding {0} -n shop --role {0} --user system:kube-scheduler",
                verbs[0]
            ))
            .ok();
    };
    grant(&["get", "list"]);
    stage
        .kubectl
        .run("delete clusterrolebinding system:kube-scheduler system:volume-scheduler")
        .ok();
    let tenants_api = stage.api.impersonating("system:kube-scheduler");
    eventually("the tenant is confined", || {
        tenants_api.get("/api/v1/nodes").code == 403
            && tenants_api.get("/api/v1/namespaces/shop/pods").is_ok()
    });
    let reading = tenant();
    assert_mentions(
        &reading["unseen"].to_string(),
        &["may not list the nodes", "statefulsets", "events"],
    );
    assert_mentions(
        &reading["results"].to_string(),
        &["The dry run failed", "forbidden", "Insufficient cpu"],
    );

    grant(&["create", "patch"]);
    eventually("the tenant may ask", || {
        tenant().to_string().matches("may not be installed").count() == 2
    });
    stage.podfit.reconfigure("{}");
    stage.podfit.log_with("reloaded");
    let asked = tenant();
    let words = |name: &str| {
        let case =
            asked["results"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        assert_eq!(case["verdict"], "never", "{case:#}");
        case["quotes"].to_string()
    };
    assert_mentions(&words("web"), &["Did you mean disk=ssd?"]);
    assert_mentions(&words("big"), &["cpu=9"]);
    assert!(!asked.to_string().contains("exceeded quota"), "{asked:#}");
    assert_eq!(stage.api.list("/api/v1/namespaces/shop/pods").len(), 2);
}
