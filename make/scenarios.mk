# The long run of the scenario differential. docs/testing.md explains it.

SCENARIOS ?= 5000
RECORDING ?= scenario-recording
# `record` asks only Kubernetes, and `judge` only podfit. Both are done by default.
STEP ?=

.PHONY: test-scenarios

test-scenarios: ## Hold podfit, or BINARY=FILE, to SCENARIOS real ones, which are kept for the next run
	K8S_BIN=$$(scripts/k8s-bin) && export K8S_BIN && \
	PODFIT_BIN='$(BINARY)' PODFIT_TEST_STEP='$(STEP)' \
	PODFIT_TEST_CASES=$(SCENARIOS) PODFIT_TEST_RECORDING='$(RECORDING)' \
		cargo test --locked --test cluster -- --include-ignored --nocapture differential::scenarios
