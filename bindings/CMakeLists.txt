find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_C NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_C PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(_C PRIVATE Surefoot::surefoot)
precompile(_C declare.h)

execute_process(COMMAND git rev-parse --short HEAD WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit OR NOT EXISTS ${PROJECT_SOURCE_DIR}/.git)
  set(commit unknown)
endif()
set_property(SOURCE settings.cpp PROPERTY COMPILE_DEFINITIONS
             SUREFOOT_VERSION="${PROJECT_VERSION}" SUREFOOT_COMMIT="${commit}"
             SUREFOOT_BUILD_TYPE="${CMAKE_BUILD_TYPE}"
             SUREFOOT_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")

# The stubs come from the declarations of the ops, so they cannot fall behind.
set(stubs ${CMAKE_CURRENT_BINARY_DIR}/stubs/_C)
if(NOT CMAKE_BUILD_TYPE STREQUAL "Sanitize")  # which a plain Python cannot import
  add_custom_command(TARGET _C POST_BUILD COMMAND ${Python_EXECUTABLE}
                     ${PROJECT_SOURCE_DIR}/tools/generate_stubs.py $<TARGET_FILE:_C> ${stubs})
endif()

install(TARGETS _C LIBRARY DESTINATION surefoot COMPONENT python)
install(DIRECTORY ${stubs} DESTINATION surefoot COMPONENT python)
