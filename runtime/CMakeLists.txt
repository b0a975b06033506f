# What `backtalk cc` gives to the programs that it builds.
add_library(backtalk-stub STATIC stub/stub.c)
target_include_directories(backtalk-stub PRIVATE include)
target_compile_options(backtalk-stub PRIVATE -O2 -fPIC -fvisibility=hidden -fno-builtin
                                             -Wno-missing-prototypes)
set_target_properties(backtalk-stub PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${RESOURCE_DIR})
configure_file(include/backtalk.h ${RESOURCE_DIR}/include/backtalk.h COPYONLY)
