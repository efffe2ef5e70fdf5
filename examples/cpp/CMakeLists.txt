# From the root of a checkout that `make` has built:
#   cmake --install build --component cpp --prefix "$PWD/build/prefix"
#   cmake -S examples/cpp -B build/example -DCMAKE_PREFIX_PATH="$PWD/build/prefix"
#   cmake --build build/example && build/example/train_xor
cmake_minimum_required(VERSION 3.20)
project(SurefootExample LANGUAGES CXX)

find_package(Surefoot REQUIRED)

add_executable(train_xor train_xor.cpp)
target_link_libraries(train_xor PRIVATE Surefoot::surefoot)

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE Surefoot::surefoot)
