cmake_minimum_required(VERSION 3.21)
project(fastnn LANGUAGES CXX)

option(FASTNN_WERROR "Treat compiler warnings as errors" OFF)
option(FASTNN_SANITIZE "Build with AddressSanitizer and UBSan, for `make test-sanitized`" OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED)
find_package(Eigen3 3.4 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
include_directories(cpp)
add_compile_definitions(EIGEN_DONT_PARALLELIZE)
# Left to fuse multiply-adds itself, the compiler could round one formula two ways in two loops.
add_compile_options(-Wall -Wextra -Wno-ignored-attributes -ffp-contract=off -fno-math-errno $<$<BOOL:${FASTNN_WERROR}>:-Werror>)
if(FASTNN_SANITIZE)
  set(sanitizers -fsanitize=address,undefined)
  add_compile_options(${sanitizers} -fno-sanitize-recover=all -fno-sanitize=vptr -O1 -g1)
  add_compile_definitions(FASTNN_SANITIZE _GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
endif()

file(GLOB common_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp cpp/runtime/*.cpp)
list(FILTER common_sources EXCLUDE REGEX "/module.cpp$")
file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/kernels/*.cpp)

# Bindings never see a vector register, so all modules share one compilation of them.
add_library(common OBJECT ${common_sources})
target_link_libraries(common PUBLIC pybind11::module OpenMP::OpenMP_CXX)
# As one unit, since reading pybind11 again for each file would take most of the build's time.
set_target_properties(common PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

function(add_kernels isa)
  pybind11_add_module(_${isa} NO_EXTRAS cpp/bindings/module.cpp ${kernel_sources})
  target_compile_options(_${isa} PRIVATE ${ARGN})
  target_compile_definitions(_${isa} PRIVATE MODULE_NAME=_${isa})
  target_link_libraries(_${isa} PRIVATE common Eigen3::Eigen)
  install(TARGETS _${isa} DESTINATION fastnn/backend)
endfunction()

add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 -mavx2 -mfma)
  # The AVX-512 headers of g++ 12 trip its own warnings about uninitialised values.
  add_kernels(avx512 -mfma -mavx512f -mavx512dq -mavx512bw -mavx512vl -mavx512vnni
              "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
endif()
