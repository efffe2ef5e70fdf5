cmake_minimum_required(VERSION 3.20)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(Surefoot VERSION ${version} LANGUAGES CXX)

option(SUREFOOT_PYTHON "Build the Python extension" OFF)
option(SUREFOOT_CUDA "Build the CUDA back end, if NVIDIA's cuda.h is found" ON)
option(SUREFOOT_TESTS "Build the C++ tests, if GoogleTest is installed" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Only the hot loops gain from -O3, and they ask for it themselves.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

set(CMAKE_CXX_FLAGS_SANITIZE
    "-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all")

# Without contraction the compiler cannot round a formula differently in different places.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math
                    -Wall -Wextra -Wno-missing-field-initializers)
# GCC would clear and copy small structs with `rep`, which takes longer to start than a small op.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_compile_options(-mstringop-strategy=libcall -fno-plt)
endif()

# Parsing the standard headers is a third of a cold build. A compiler cache does better without.
function(precompile target)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    target_precompile_headers(${target} PRIVATE ${ARGN} <algorithm> <array> <atomic> <cmath>
                              <functional> <memory> <optional> <span> <string> <variant> <vector>)
    # GCC forgets the diagnostic pragmas of a precompiled header, and small_vector.h has one.
    if(ARGN AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
      target_compile_options(${target} PRIVATE -Wno-maybe-uninitialized)
    endif()
  endif()
endfunction()

add_subdirectory(src)
if(SUREFOOT_PYTHON)
  add_subdirectory(bindings)
endif()
if(SUREFOOT_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
