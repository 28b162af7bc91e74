# RUN=regex narrows the test targets.
RUN ?= .
export RUN
# Go compiles anew for each set of flags, so tests, linters and builds all get the same.
# Git refuses to describe a checkout of another user's, and the version does not come from it.
override GOFLAGS += -trimpath -buildvcs=false
export GOFLAGS

# The tests' own binaries, static where they can be, so that the virtual machine needs no Go.
TEST_BIN := bin/test
TEST_ENV = JAIL_TEST_BIN="$(CURDIR)/$(TEST_BIN)"
BUILD := go build -tags urfave_cli_no_docs
STATIC := CGO_ENABLED=0 $(BUILD)
VM_PACKAGES := ./cgroup ./nsjail $(addprefix ./integration/,busyhost cli confinement cow images layout library lifecycle programs quotas verdicts workspaces)

.PHONY: build demo test test-all test-race test-bin test-vm test-vm-root test-vm-user test-vm-hosts \
	test-vm-systemd bench bench-systemd soak lint cross clean stage install uninstall dist test-install test-vm-install surface check-surface surface-bin
# Tests with time limits must not compete for the CPUs.
ifndef SIDE_BY_SIDE
.NOTPARALLEL:
endif

build:
	@scripts/packages build
	$(STATIC) -o bin/jail ./cmd/jail
	$(STATIC) -o bin/jaild ./cmd/jaild
	$(STATIC) -o bin/jail-unpack ./cmd/jail-unpack
	CGO_ENABLED=1 $(BUILD) -o bin/jail-seccomp ./cmd/jail-seccomp

stage: build
	scripts/stage

# PREFIX and DESTDIR reach these through the environment.
install: stage
	bin/stage/install

uninstall:
	packaging/install --uninstall

dist: stage
	for arch in amd64 arm64; do GOARCH=$$arch $(STATIC) -o bin/$$arch/ ./cmd/jail ./cmd/jaild ./cmd/jail-unpack || exit; done
	scripts/dist

demo: build
	@scripts/packages demo
	@scripts/with-cgroups scripts/demo

test-bin: build
	@scripts/packages test
	$(STATIC) -o $(TEST_BIN)/ ./integration/probe github.com/nats-io/nats-server/v2
	cp -f bin/jail bin/jaild bin/jail-unpack bin/jail-seccomp $(TEST_BIN)/
	sdks=$$(scripts/node-modules integration/e2b/testdata) && ln -sfn "$$sdks" $(TEST_BIN)/e2b

test: test-bin
	$(TEST_ENV) scripts/test-host
	@echo "Skipped: the tests of every language and sandboxed tool, which 'make test-all' runs."

test-all: test-bin
	@scripts/packages all
	$(TEST_ENV) JAIL_TEST_ALL=1 scripts/go-test host ./integration/languages ./integration/tools ./cmd/jaild/internal/notebook

test-race: test-bin
	$(TEST_ENV) scripts/test-race

# A virtual machine uses one CPU, so two run at a time. What they share is built first.
test-vm: test-bin dist
	@[ "$$(uname -m)" != x86_64 ] || integration/vm/kernel >/dev/null
	$(MAKE) SIDE_BY_SIDE=1 --jobs=$$(($$(nproc) > 1 ? 2 : 1)) --output-sync --old-file=test-bin --old-file=dist \
		test-vm-root test-vm-user test-vm-systemd test-vm-hosts test-vm-install

test-vm-root: test-bin
	$(TEST_ENV) scripts/go-test vm $(VM_PACKAGES)

test-vm-user: test-bin
	$(TEST_ENV) scripts/go-test vm-user $(VM_PACKAGES)
	@# An ordinary user's overlays need Linux 6.6.
	$(TEST_ENV) JAIL_VM_KERNEL=recent scripts/go-test vm-user ./integration/cow

test-vm-hosts: test-bin
	$(TEST_ENV) scripts/go-test vm ./integration/hosts

test-vm-systemd: test-bin
	$(TEST_ENV) scripts/go-test vm-systemd ./integration/hosts

test-install: dist
	@scripts/packages install
	go mod download
	parser=$$(scripts/apparmor-parser) && JAIL_TEST_APPARMOR=$$parser JAIL_TEST_DIST="$(CURDIR)/dist" scripts/go-test host ./integration/install

test-vm-install: dist
	JAIL_TEST_DIST="$(CURDIR)/dist" scripts/go-test vm-systemd ./integration/install

soak: test-bin
	$(TEST_ENV) JAIL_SOAK=full scripts/go-test host -run Soak -timeout 60m -v ./integration/lifecycle ./integration/service ./integration/busyhost ./integration/workspaces

# SECTIONS="submissions/java latency" narrows it.
bench: build
	@scripts/packages bench
	cd tools/bench && JAIL_BENCH_CHART=../../docs/latency.svg go run -exec ../../scripts/with-cgroups . $(SECTIONS)

# The programs are copied to the guest's disk, since a shared directory slows every start.
bench-systemd: build
	@scripts/packages bench
	cd tools/bench && $(STATIC) -o ../../bin/bench .
	cp -f "$$(command -v bwrap)" bin/
	integration/vm/run --systemd sh -c 'cp bin/jail bin/bwrap /usr/local/bin && JAIL_BENCH_BIN=/usr/local/bin bin/bench systemd'

lint:
	@scripts/packages build lint
	scripts/lint
	scripts/lint-shims

# Adds what is new to the record in api/. Both refuse a surface that lacks a recorded fact.
surface: surface-bin
	scripts/with-cgroups bin/surface/surface -record

check-surface: surface-bin
	go test -C tools/surface .
	scripts/with-cgroups bin/surface/surface

surface-bin: build
	@scripts/packages surface
	$(STATIC) -o bin/surface/ ./api/library github.com/nats-io/nats-server/v2
	cd tools/surface && $(STATIC) -o ../../bin/surface/ .

# Whatever needs libseccomp is left out: that takes a C cross-compiler.
cross:
	GOARCH=arm64 $(STATIC) -o bin/arm64/jail ./cmd/jail
	GOARCH=arm64 $(STATIC) -o bin/arm64/jaild ./cmd/jaild
	GOARCH=arm64 $(STATIC) -o bin/arm64/jail-unpack ./cmd/jail-unpack
	packages=$$(scripts/pure-go-packages) && CGO_ENABLED=0 GOARCH=arm64 go vet $$packages

clean:
	rm -rf bin dist
