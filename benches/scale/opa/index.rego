# Tries only the entries that data.index holds under one label of the pod's nodeSelector.
# The first by name is the pool, which is also the one that leaves the fewest.
package system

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
