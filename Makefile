# A thin front for CMake. CONTRIBUTING.md explains the targets.
.PHONY: all clean

all: build/build.ninja
	@cmake --build build

build/build.ninja:
	cmake -S . -B build -G Ninja

clean:
	rm -rf build
