# Admits a pod if some node passes its nodeSelector, node affinity and tolerations.
package system

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": response,
}

response := {"uid": input.request.uid, "allowed": true} if {
	fits
} else := {
	"uid": input.request.uid,
	"allowed": false,
	"status": {"code": 403, "message": "no node can run this pod"},
}

selector := object.get(input.request.object.spec, "nodeSelector", {})

terms := object.get(input.request.object.spec, ["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"], null)

takes_pod(node) if {
	meets_affinity(node.labels, terms)
	every taint in node.taints {
		tolerated(taint)
	}
}

meets_affinity(_, null)

meets_affinity(labels, any_of) if {
	some term in any_of
	every rule in term.matchExpressions {
		meets(labels, rule.operator, rule)
	}
}

meets(labels, "In", rule) if labels[rule.key] in rule.values

meets(labels, "NotIn", rule) if not object.get(labels, rule.key, null) in rule.values

meets(labels, "Exists", rule) if labels[rule.key]

meets(labels, "DoesNotExist", rule) if not labels[rule.key]

meets(labels, "Gt", rule) if to_number(labels[rule.key]) > to_number(rule.values[0])

meets(labels, "Lt", rule) if to_number(labels[rule.key]) < to_number(rule.values[0])

tolerated(taint) if taint.effect == "PreferNoSchedule"

tolerated(taint) if {
	some toleration in input.request.object.spec.tolerations
	object.get(toleration, "key", "") in {"", taint.key}
	object.get(toleration, "effect", "") in {"", taint.effect}
	covers_value(toleration, taint)
}

covers_value(toleration, _) if toleration.operator == "Exists"

covers_value(toleration, taint) if object.get(toleration, "value", "") == object.get(taint, "value", "")

# Tries only the entries that data.index holds under one label of the pod's nodeSelector.
# The first by name is the pool, which is also the one that leaves the fewest.
fits if {
	key := min(object.keys(selector))
	some node in data.index[key][selector[key]]
	object.filter(node.labels, selector) == selector
	takes_pod(node)
}

fits if {
	selector == {}
	some node in data.nodes
	takes_pod(node)
}
