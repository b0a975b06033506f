pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# unit/MODULE/NAME_test.c is a cmocka program that links src/MODULE. The other C files of its
# folder are helpers that each of those programs gets.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*/*_test.c)
foreach(source ${unit_tests})
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME module)
  cmake_path(GET source STEM stem)
  file(GLOB helpers CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER helpers EXCLUDE REGEX "_test\\.c$")

  set(test ${module}_${stem})
  add_executable(${test} ${source} ${helpers})
  target_include_directories(${test} PRIVATE unit)
  target_compile_options(${test} PRIVATE -Wno-unused-parameter)
  target_link_libraries(${test} PRIVATE ${module} PkgConfig::cmocka)
  add_test(NAME ${test} COMMAND ${test} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
