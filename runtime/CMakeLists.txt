# What `backtalk cc` gives to the programs that it builds.
add_library(backtalk-stub STATIC stub/stub.c)
target_include_directories(backtalk-stub PRIVATE include)
target_compile_options(backtalk-stub PRIVATE -O2 -fPIC -fvisibility=hidden -fno-builtin
                                             -Wno-missing-prototypes)
set_target_properties(backtalk-stub PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${RESOURCE_DIR})
configure_file(include/backtalk.h ${RESOURCE_DIR}/include/backtalk.h COPYONLY)

# What is preloaded into a target. It calls nothing in libc but the loader, and is never
# instrumented.
file(GLOB sources CONFIGURE_DEPENDS start.c base/*.c model/*.c driver/*.c x86_64/*.c x86_64/*.S)
add_library(backtalk-runtime SHARED ${sources})
target_include_directories(backtalk-runtime PRIVATE .)
target_compile_options(
  backtalk-runtime PRIVATE -O2 -fvisibility=hidden -fno-builtin -fno-stack-protector
                           -fno-strict-aliasing -fcf-protection=none -U_FORTIFY_SOURCE)
target_link_options(
  backtalk-runtime PRIVATE LINKER:-z,initfirst,-z,now,-z,defs,--wrap=memcpy,--wrap=memmove
  LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/kept.ld
  LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(backtalk-runtime PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(backtalk-runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${RESOURCE_DIR})

# What is preloaded for --stdio and --socket-activation.
add_library(backtalk-inetd SHARED inetd/inetd.c)
target_compile_options(backtalk-inetd PRIVATE -O2 -Wno-missing-prototypes)
target_link_libraries(backtalk-inetd PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(backtalk-inetd PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${RESOURCE_DIR})
