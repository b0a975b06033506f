# A thin front for CMake. CONTRIBUTING.md explains the targets.
.PHONY: bench-import bench-sync test-cluster test-debian13
.PHONY: all clean install deb demo bench test test-unit test-sanitized test-e2e lint format fuzz-self

PREFIX ?= /usr/local
# Debian's own, which sees the python3-* packages.
PYTHON ?= /usr/bin/python3
NEED = scripts/install-packages build
CTEST = ctest --output-on-failure --timeout 300 -j $(shell nproc) --test-dir
MAKEFLAGS += --no-print-directory

all: build/build.ninja
	@cmake --build build

build/build.ninja:
	@cmake -S . -B build -G Ninja $(CMAKE_FLAGS) || \
	    { echo "If a tool or library is missing, run: $(NEED)" >&2; exit 1; }

install: all
	@DESTDIR='$(DESTDIR)' cmake --install build --prefix '$(PREFIX)'

deb:
	@$(NEED) deb
	@$(MAKE) all
	@cd build && cpack

# BACKTALK_FLAGS=--no-sandbox is for a container that denies namespaces.
demo:
	@$(NEED)
	@$(MAKE) all
	@examples/demo/run build/backtalk build/demo $(BACKTALK_FLAGS)

# `python3 -m bench --help` lists what BENCH_FLAGS can hold.
bench:
	@$(NEED) bench peers bugs
	@$(MAKE) all
	@$(PYTHON) -m bench $(BENCH_FLAGS)

# Configures again, since cmocka may have come after the first build.
test:
	@$(NEED) bench deb test
	@cmake -S . -B build -G Ninja >/dev/null
	@$(MAKE) test-unit test-sanitized test-e2e

test-unit: build/build.ninja
	@cmake --build build --target all unit-tests
	@$(CTEST) build

build/sanitized/build.ninja:
	@cmake -S . -B $(@D) -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug \
	    -DCMAKE_C_FLAGS=-O1 -DBACKTALK_SANITIZE=address,undefined >/dev/null

test-sanitized: build/sanitized/build.ninja
	@cmake --build build/sanitized --target all unit-tests fuzzers
	@$(CTEST) build/sanitized
	@scripts/fuzz-self build/sanitized/tests -seed=1 -runs=500 -max_len=4096

# One worker more than there are cores, since many tests wait for a time-out.
test-e2e: all
	@$(PYTHON) -m pytest -q -n $$(($$(nproc) + 1)) --durations=10 tests/e2e $(PYTEST_FLAGS)

# Outside CI. Slurm is unpacked and not installed, since its packages start services.
SLURM = libhwloc15 liblua5.1-0 libmunge2 munge slurm-client slurm-wlm-basic-plugins slurmctld slurmd
test-cluster:
	@$(NEED) test cluster
	@$(MAKE) all
	@test -x build/slurm/usr/sbin/slurmd-wlm || bench/servers/get-binaries build/slurm $(SLURM)
	@$$([ $$(id -u) = 0 ] || echo sudo) tests/cluster/with-slurm build/slurm \
	    $(PYTHON) -B -m pytest -q -p no:cacheprovider tests/cluster

# Outside CI. Needs 6 GB.
test-debian13:
	@$(NEED) debian13
	@$$([ $$(id -u) = 0 ] || echo sudo) scripts/in-debian13 build/debian13 'make demo && make test'

# Needs 5 GB in SYNC_FOLDER for a while.
SYNC_FOLDER ?= build
bench-sync: build/build.ninja
	@cmake --build build --target syncround
	@build/src/syncround $(SYNC_FOLDER) 1000000

# Needs 2 GB in IMPORT_FOLDER for a while.
IMPORT_FOLDER ?= build
bench-import: all
	@$(PYTHON) -m bench.captures $(IMPORT_FOLDER)

lint:
	@$(NEED) lint
	@cmake -S . -B build -G Ninja -DBACKTALK_WERROR=ON >/dev/null
	@cmake --build build --target all unit-tests
	@scripts/lint

format:
	@git ls-files '*.c' '*.h' '*.cpp' | xargs clang-format -i

# Backtalk's own parsers under libFuzzer, each for FUZZ_SECONDS.
FUZZ_SECONDS ?= 30
fuzz-self: build/sanitized/build.ninja
	@cmake --build build/sanitized --target fuzzers
	@scripts/fuzz-self build/sanitized/tests -max_total_time=$(FUZZ_SECONDS) -max_len=32768

clean:
	rm -rf build
