cmake_minimum_required(VERSION 3.25)
project(backtalk VERSION 0.1.0 LANGUAGES C ASM)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

option(BACKTALK_WERROR "Treat warnings as errors" OFF)
option(BACKTALK_TESTS "Build the tests" ON)
set(BACKTALK_SANITIZE "" CACHE STRING "Sanitizers for the command and unit tests")

# What the command finds with file_find_resource().
set(RESOURCE_DIR ${PROJECT_BINARY_DIR}/lib/backtalk)

add_compile_definitions(_GNU_SOURCE BACKTALK_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes -Wmissing-prototypes
  -Wno-missing-field-initializers
  -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= $<$<BOOL:${BACKTALK_WERROR}>:-Werror>)

find_package(PkgConfig REQUIRED)

add_subdirectory(runtime)

# The runtime lives inside targets, so it is never sanitized.
if(BACKTALK_SANITIZE)
  add_compile_options(-fsanitize=${BACKTALK_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${BACKTALK_SANITIZE})
  if(CMAKE_C_COMPILER_ID STREQUAL Clang)
    add_compile_options(-fsanitize=fuzzer-no-link)
  endif()
endif()

add_subdirectory(src)
add_subdirectory(packaging)

if(BACKTALK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
