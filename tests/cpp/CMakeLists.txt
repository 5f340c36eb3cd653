# The core's tests and benchmarks. src/CMakeLists.txt adds this folder.
find_package(doctest QUIET)
if(doctest_FOUND)
  include(${doctest_DIR}/doctest.cmake)
else()
  find_path(GANNET_DOCTEST doctest/doctest.h REQUIRED PATHS ${gathered_headers})
  add_library(doctest::doctest INTERFACE IMPORTED)
  target_include_directories(doctest::doctest INTERFACE ${GANNET_DOCTEST})
endif()

file(GLOB_RECURSE test_files CONFIGURE_DEPENDS compute/*.cpp infer/*.cpp jsdm/*.cpp scr/*.cpp
  spatial/*.cpp ssm/*.cpp support/*.cpp)
file(GLOB_RECURSE device_test_files CONFIGURE_DEPENDS *.cu)

# What the tests and the benchmarks share.
set(shared_files bench/race.cpp jsdm/family_simulation.cpp jsdm/simulation.cpp
  scr/simulation.cpp ssm/models.cpp)
list(TRANSFORM shared_files PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM test_files ${shared_files})
add_library(gannet_workloads STATIC ${shared_files})
target_include_directories(gannet_workloads PUBLIC .)
target_link_libraries(gannet_workloads PUBLIC gannet_core)

add_executable(gannet_tests ${test_files} bench/test_race.cpp)
add_device_sources(gannet_tests ${device_test_files})
target_compile_definitions(gannet_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(gannet_tests PRIVATE gannet_workloads doctest::doctest)
add_library(gannet_stand_in_nvml MODULE stand_in/nvml.cpp)
add_dependencies(gannet_tests gannet_stand_in_nvml)
set_source_files_properties(compute/test_meter.cpp PROPERTIES
  COMPILE_DEFINITIONS GANNET_STAND_IN_NVML="${CMAKE_CURRENT_BINARY_DIR}/libgannet_stand_in_nvml.so")

# Threads that spin while they wait make the tests crawl on a busy machine.
set(test_properties SKIP_REGULAR_EXPRESSION "Skipped:" ENVIRONMENT OMP_WAIT_POLICY=passive)
if(doctest_FOUND)
  doctest_discover_tests(gannet_tests PROPERTIES ${test_properties})
else()
  add_test(NAME "all tests" COMMAND gannet_tests)
  set_tests_properties("all tests" PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
endif()

add_executable(gannet_bench bench/main.cpp bench/workloads.cpp)
target_link_libraries(gannet_bench PRIVATE gannet_workloads)
