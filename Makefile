.DEFAULT_GOAL := help
.PHONY: help demo test test-quick lint lint-repo

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 20

demo: ## Serve examples/ and send it real reviews over TLS; needs only Rust and curl
	cargo build --locked
	@scripts/demo "$${CARGO_TARGET_DIR:-target}/debug/podfit"

test: ## Run every test, those against a real control plane too
	K8S_BIN=$$(scripts/k8s-bin) && export K8S_BIN && cargo test --locked --no-fail-fast -- --include-ignored

test-quick: ## Run the tests that need no control plane
	cargo test --locked --no-fail-fast

lint: lint-chart lint-repo ## Run rustfmt, clippy and the other linters
	cargo fmt --check
	@# cargo fmt does not follow the macros that list the checks, the kinds and the causes.
	find src/checks src/kinds src/simulate/why/causes -name "*.rs" -exec rustfmt --edition 2024 --check {} +
	cargo clippy --locked --all-targets -- --deny warnings

lint-repo: ## Run shellcheck, actionlint and cargo-deny
	PATH=$$(scripts/lint-bin) && \
	git grep -lE '^(#!/(usr/)?bin/(env )?(ba)?sh|# shellcheck shell)' | xargs shellcheck --external-sources --source-path=SCRIPTDIR && \
	actionlint && \
	cargo deny --locked check bans licenses sources

include make/*.mk
