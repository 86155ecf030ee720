# The long runs of the differential tests. docs/contributing/testing.md explains them.

RECORDING ?= scenario-recording
# `record` asks only Kubernetes, and `judge` only podfit. Both are done by default.
STEP ?=

.PHONY: test-long test-scenarios test-maintenance

test-long: ## Give CASES random cases to the differential test TEST, on two control planes
	K8S_BIN=$$(scripts/k8s-bin) && export K8S_BIN && PODFIT_TEST_CASES='$(CASES)' PODFIT_TEST_JOBS=2 \
		cargo test --locked --test cluster -- --include-ignored --show-output 'differential::$(TEST)'

# Takes the start of the test's name, and the default for SCENARIOS.
define run-scenarios
K8S_BIN=$$(scripts/k8s-bin) && export K8S_BIN && \
PODFIT_BIN='$(BINARY)' PODFIT_TEST_STEP='$(STEP)' \
PODFIT_TEST_CASES=$(or $(SCENARIOS),$(2)) PODFIT_TEST_RECORDING='$(RECORDING)' \
	cargo test --locked --test cluster -- --include-ignored --nocapture differential::scenarios::$(1)
endef

test-scenarios: ## Hold podfit, or BINARY=FILE, to SCENARIOS real ones, which are kept for the next run
	$(call run-scenarios,forecasts,5000)

test-maintenance: ## The same for drains, upgrades, outages and scale-ups until full
	$(call run-scenarios,maintenance,2000)
