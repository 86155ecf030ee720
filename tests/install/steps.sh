# shellcheck shell=bash disable=SC2154 # run sets root, context, image and scratch
# The words that tests/install/run is written in.

system=podfit-test-system
apps=podfit-test-apps
configurations=(mutatingwebhookconfiguration/podfit validatingwebhookconfiguration/podfit)

kubectl() { command kubectl --context "$context" "$@"; }
helm() { command "${HELM:-helm}" --kube-context "$context" --namespace "$system" "$@"; }

step() { printf '%4ds  %s\n' "$SECONDS" "$1"; }

# expect OUTPUT COMMAND...
expect() {
    local got
    got=$("${@:2}") || die "'${*:2}' failed"
    [[ $got == "$1" ]] || die "'${*:2}' gave '$got', not '$1'"
}

# refused PATTERN COMMAND...: the command must fail, and say why.
refused() {
    local got
    if got=$("${@:2}" 2>&1); then die "'${*:2}' succeeded: $got"; fi
    grep -Eq "$1" <<<"$got" || die "'${*:2}' did not say '$1': $got"
}

finish() {
    local status=$?
    set +e
    touch "$scratch/stop"
    wait
    if ((status != 0)); then
        kubectl -n "$system" get pods,events
        kubectl -n "$system" logs -l app.kubernetes.io/instance=podfit --prefix --tail=40
    fi >&2
    uninstall 2>/dev/null
    kubectl delete namespace "$system" "$apps" --wait=false >/dev/null
    rm -rf "$scratch"
}

## The release

chart=$root/charts/podfit

# Prints the folder of a copy that renders as the chart did before it had secret paths.
chart_with_plain_paths() {
    cp -R "$chart" "$scratch/plain"
    sed 's/if not .Values.tls.clientCA/if false/' "$chart/templates/_helpers.tpl" \
        >"$scratch/plain/templates/_helpers.tpl"
    echo "$scratch/plain"
}

# deploy install|upgrade FLAG...
deploy() {
    helm "$1" podfit "$chart" --wait --timeout 3m \
        --set image.repository="${image%:*}" --set-string image.tag="${image##*:}" "${@:2}" >/dev/null
    settle
}

uninstall() { helm uninstall podfit --wait --timeout 3m >/dev/null; }

helm_test() { helm test podfit --timeout 3m >/dev/null; }

replicas() {
    kubectl -n "$system" get pods -l app.kubernetes.io/name=podfit -o name | cut -d/ -f2
}

# Waits until the wanted replicas are ready and the old ones are gone.
settle() {
    kubectl -n "$system" rollout status deployment/podfit --timeout=3m >/dev/null
    await "old replicas to stop" only_wanted_replicas
}

only_wanted_replicas() {
    (($(replicas | wc -l) == $(kubectl -n "$system" get deployment podfit -o jsonpath='{.spec.replicas}')))
}

has_crashed_saying() {
    kubectl -n "$system" get pods -o jsonpath='{..terminated.message}' | grep -F "$1"
}

leftovers() {
    local kinds=mutatingwebhookconfigurations,validatingwebhookconfigurations,clusterroles,clusterrolebindings
    kinds+=,roles,rolebindings,serviceaccounts,secrets,configmaps,services,deployments,poddisruptionbudgets
    kubectl get "$kinds" --all-namespaces -l app.kubernetes.io/instance=podfit -o name
}

# Prints yes or no. kubectl also exits with 1 for no.
may() { kubectl auth can-i --as "system:serviceaccount:$system:podfit" "$@" 2>/dev/null || true; }

# metric PREFIX: the values of the matching series, from every replica.
metric() {
    local replica
    for replica in $(replicas); do
        kubectl get --raw "/api/v1/namespaces/$system/pods/$replica:10271/proxy/metrics"
    done | awk -v prefix="$1" 'index($0, prefix) == 1 { print $2 }'
}

## Secret paths

webhook_path() { kubectl get "${configurations[1]}" -o jsonpath='{.webhooks[0].clientConfig.service.path}'; }

# ask PATH: posts to podfit's Service, through the API server's proxy.
ask() {
    kubectl create --raw "/api/v1/namespaces/$system/services/https:podfit:443/proxy/$1" -f - <<<'{}'
}

is_refused() { (refused 'only the API server may ask' ask "$1"); }

## Certificates

ca_bundle() { kubectl get "${configurations[1]}" -o jsonpath='{.webhooks[0].clientConfig.caBundle}'; }
trusts_one_ca() { (($(ca_bundle | base64 --decode | grep -c BEGIN) == 1)); }
expiries() { metric "podfit_certificate_expiry_timestamp_seconds{certificate=\"$1\"}"; }

# await_renewal serving|ca [COMMAND...]: runs the command, then waits until every replica has a new one.
await_renewal() {
    local before
    before=$(expiries "$1")
    [[ -n $before ]] || die "no replica reports the expiry of its $1 certificate"
    "${@:2}"
    await "a new $1 certificate in every replica" all_differ "$1" "$before"
}

all_differ() {
    local now
    now=$(expiries "$1")
    (($(wc -w <<<"$now") == $(wc -w <<<"$2"))) && ! grep -Fx "$2" <<<"$now"
}

# put_certificate DAYS
put_certificate() {
    OUT=$scratch DAYS=$1 "$root/certs/generate" "podfit.$system.svc" >/dev/null 2>&1 || die "certs/generate failed"
    kubectl -n "$system" create secret tls own --cert "$scratch/tls.crt" --key "$scratch/tls.key" \
        --dry-run=client -o yaml | kubectl apply -f - >/dev/null
}

## Workloads

# pod NAME [SPEC_FIELDS]
pod() {
    echo "---
apiVersion: v1
kind: Pod
metadata: {name: $1, namespace: $apps}
spec: {${2:-} restartPolicy: Never, containers: [{name: app, image: '$image', args: [--version]}]}"
}

stuck_pods() {
    pod crashing | sed 's/restartPolicy: Never/restartPolicy: Always/; s/--version/--no-such-flag/'
    image=localhost/absent:1 pod imageless
    pod envless | sed 's/args:/envFrom: [{secretRef: {name: absent}}], args:/'
    pod unmounted 'volumes: [{name: v, secret: {secretName: absent}}],' |
        sed 's|args:|volumeMounts: [{name: v, mountPath: /v}], args:|'
}

# is_explained POD RULE PATTERN
is_explained() {
    local said
    said=$("${PODFIT:-podfit}" why "pod/$1" -n "$apps" --context "$context" -o json || true)
    grep -Fq "\"rule\":\"$2\"" <<<"$said" && grep -Eq "$3" <<<"$said"
}

impossible_deployment() {
    echo "apiVersion: apps/v1
kind: Deployment
metadata: {name: impossible, namespace: $apps}
spec:
  selector: {matchLabels: {app: impossible}}
  template:
    metadata: {labels: {app: impossible}}
    spec: {containers: [{name: app, image: '$image', resources: {requests: {cpu: 10000}}}]}"
}

## A steady stream of creates

# The pods are real, but gated, so that no kubelet has to run them.
start_stream() {
    local index
    for index in {1..20}; do
        pod "stream-$index" 'schedulingGates: [{name: podfit.io/test}],'
    done >"$scratch/batch.yaml"
    : >"$scratch/created"
    stream 2>"$scratch/errors" &
}

stream() {
    local deadline=$((SECONDS + 1200))
    while [[ ! -e $scratch/stop ]] && ((SECONDS < deadline)); do
        kubectl create --validate=false -f "$scratch/batch.yaml" -o name >>"$scratch/created" || true
        kubectl delete --raw "/api/v1/namespaces/$apps/pods" >/dev/null || true
    done
}

created() { wc -l <"$scratch/created"; }
stream_passed() { [[ -s $scratch/errors ]] || (($(created) > $1)); }

# The stream must still be moving, and have met no error and no warning.
check_stream() {
    await "the stream of creates" stream_passed "$(created)"
    [[ ! -s $scratch/errors ]] || die "a create failed: $(head -5 "$scratch/errors")"
}

stop_stream() {
    check_stream
    touch "$scratch/stop"
    wait
    expect "" cat "$scratch/errors"
    step "$(created) pods were created meanwhile, and none failed"
}
