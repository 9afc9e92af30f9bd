cmake_minimum_required(VERSION 3.16)
project(hepaccel_examples CXX)
set(CMAKE_CXX_STANDARD 17)
add_compile_options(-Wall -Wextra -Werror)

find_package(hepaccel 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(mach3_monolith mach3_monolith.cpp)
target_link_libraries(mach3_monolith hepaccel::hepaccel)

# A plug-in's host needs the header alone.
add_executable(factory_plugin factory_plugin.cpp)
target_include_directories(factory_plugin PRIVATE
  $<TARGET_PROPERTY:hepaccel::hepaccel,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(factory_plugin Threads::Threads ${CMAKE_DL_LIBS})
