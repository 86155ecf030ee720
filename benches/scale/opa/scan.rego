# Tries every entry of data.nodes. The rule has one constant value, so OPA stops at the first that fits.
package system

fits if {
	some node in data.nodes
	object.filter(node.labels, selector) == selector
	takes_pod(node)
}
