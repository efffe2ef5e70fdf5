include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS surefoot/*.cpp)
file(GLOB hot_loops CONFIGURE_DEPENDS surefoot/backend/cpu/isa/*.cpp)
file(GLOB tuned_drivers CONFIGURE_DEPENDS surefoot/backend/cpu/tuned/*.cpp)
list(REMOVE_ITEM sources ${hot_loops})
set_source_files_properties(${hot_loops} ${tuned_drivers} PROPERTIES
                            COMPILE_OPTIONS $<$<CONFIG:Release,RelWithDebInfo>:-O3>)

# The CUDA back end needs NVIDIA's cuda.h, from its Python package or the toolkit, and no library.
if(SUREFOOT_CUDA)
  if(Python_EXECUTABLE)
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(*sys.path, sep=';', end='')"
                    OUTPUT_VARIABLE package_roots)
  endif()
  find_path(SUREFOOT_CUDA_INCLUDE_DIR cuda.h HINTS ${package_roots} ENV CUDA_HOME /usr/local/cuda
            PATH_SUFFIXES nvidia/cu13/include nvidia/cuda_runtime/include include)
endif()
file(GLOB cuda_sources CONFIGURE_DEPENDS surefoot/backend/cuda/*.cpp)
if(SUREFOOT_CUDA AND SUREFOOT_CUDA_INCLUDE_DIR)
  message(STATUS "The CUDA back end is built, with ${SUREFOOT_CUDA_INCLUDE_DIR}/cuda.h")
  set_source_files_properties(${cuda_sources} PROPERTIES COMPILE_DEFINITIONS SUREFOOT_CUDA)
  if(NOT SUREFOOT_CUDA_INCLUDE_DIR IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    set_property(SOURCE ${cuda_sources} PROPERTY COMPILE_OPTIONS -isystem${SUREFOOT_CUDA_INCLUDE_DIR})
  endif()
else()
  if(SUREFOOT_CUDA)
    message(NOTICE "Building without the CUDA back end, as NVIDIA's cuda.h was not found; "
                   "set SUREFOOT_CUDA_INCLUDE_DIR to its folder")
  endif()
  list(FILTER cuda_sources EXCLUDE REGEX "/absent.cpp$")
  list(REMOVE_ITEM sources ${cuda_sources})
endif()

add_library(surefoot STATIC ${sources})
add_library(Surefoot::surefoot ALIAS surefoot)
precompile(surefoot)
target_compile_features(surefoot PUBLIC cxx_std_20)
target_include_directories(surefoot PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(surefoot PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# Generated kernels include no header, so the library carries the text of the two that they need.
set(math_headers surefoot/core/convert.h surefoot/ir/math.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${math_headers})
foreach(header ${math_headers})
  file(READ ${header} content)
  string(REGEX REPLACE "#(pragma once|include|define SUREFOOT_INLINE)[^\n]*\n" "" content "${content}")
  string(APPEND math_source "R\"source(${content})source\"\n")
endforeach()
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(CONFIGURE OUTPUT ${generated}/surefoot/ir/math_source.inc CONTENT "@math_source@" @ONLY)
set_property(SOURCE surefoot/ir/emit.cpp PROPERTY INCLUDE_DIRECTORIES ${generated})

# One copy of the hot loops for each instruction set; backend/cpu/isa.h picks one at run time.
function(add_instruction_set name)
  add_library(surefoot_${name} OBJECT ${hot_loops})
  target_include_directories(surefoot_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(surefoot_${name} PRIVATE SUREFOOT_ISA=${name})
  target_compile_options(surefoot_${name} PRIVATE ${ARGN})
  target_sources(surefoot PRIVATE $<TARGET_OBJECTS:surefoot_${name}>)
endfunction()

add_instruction_set(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  # Every CPU with FMA has F16C.
  add_instruction_set(avx2 -mavx2 -mfma -mf16c)
  add_instruction_set(avx512 -mavx2 -mfma -mf16c -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Surefoot)
write_basic_package_version_file(SurefootConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS surefoot EXPORT SurefootTargets ARCHIVE COMPONENT cpp)
install(DIRECTORY surefoot DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT cpp
        FILES_MATCHING PATTERN "*.h")
install(EXPORT SurefootTargets NAMESPACE Surefoot:: DESTINATION ${package_dir} COMPONENT cpp)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/SurefootConfig.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/SurefootConfigVersion.cmake
        DESTINATION ${package_dir} COMPONENT cpp)
