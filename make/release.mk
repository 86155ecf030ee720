# What a tag publishes. .github/workflows/release.yaml calls these.

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
DIST ?= dist
PLATFORM = $(shell uname -s | tr '[:upper:]' '[:lower:]')-$(shell uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')

.PHONY: check-tag dist dist-chart

check-tag: ## Check that TAG, the crate and the chart have one version
	@for found in '$(TAG)' 'v$(CHART_APP_VERSION)' "v$$(sed -n 's/^version: //p' charts/podfit/Chart.yaml)"; do \
		[ "$$found" = 'v$(VERSION)' ] || { echo "the tag or the chart says '$$found', and Cargo.toml v$(VERSION)" >&2; exit 1; }; \
	done

dist: ## Pack this platform's binary, static on Linux, into DIST; BINARY=FILE packs a ready one
	@set -e; binary='$(BINARY)'; \
	if [ -z "$$binary" ] && [ "$$(uname)" = Linux ]; then binary=$$(scripts/image-binary); \
	elif [ -z "$$binary" ]; then cargo build --release --locked; binary=$${CARGO_TARGET_DIR:-target}/release/podfit; fi; \
	mkdir -p '$(DIST)'; install -m 755 "$$binary" '$(DIST)/podfit'; cp LICENSE '$(DIST)'; \
	cd '$(DIST)'; tar -czf podfit-$(VERSION)-$(PLATFORM).tar.gz podfit LICENSE

dist-chart: ## Pack the chart into DIST, with REPOSITORY as its default image
	@[ -n '$(REPOSITORY)' ] || { echo 'set REPOSITORY, such as registry.example.com/podfit' >&2; exit 1; }
	@set -e; helm='$(HELM)'; [ -n "$$helm" ] || helm=$$(scripts/k8s-bin)/helm; \
	copy=$$(mktemp -d); trap 'rm -rf "$$copy"' EXIT; cp -R charts/podfit "$$copy"; \
	sed 's|repository: localhost/podfit|repository: $(REPOSITORY)|' charts/podfit/values.yaml >"$$copy/podfit/values.yaml"; \
	"$$helm" package "$$copy/podfit" --destination '$(DIST)'
