# The benchmark. docs/performance.md explains it.

.PHONY: bench

bench: ## Measure speed and memory; ONLY=reviews,live picks sections, FLAGS=--write updates the docs
	K8S_BIN=$$(scripts/k8s-bin) && export K8S_BIN && cargo bench --bench scale -- $(ONLY) $(FLAGS)
