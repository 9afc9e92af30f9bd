get_filename_component(_hepaccel_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET hepaccel::hepaccel)
  add_library(hepaccel::hepaccel SHARED IMPORTED)
  set_target_properties(hepaccel::hepaccel PROPERTIES
    IMPORTED_LOCATION "${_hepaccel_prefix}/lib/libhepaccel.so"
    IMPORTED_SONAME libhepaccel.so
    INTERFACE_INCLUDE_DIRECTORIES "${_hepaccel_prefix}/include")
endif()
unset(_hepaccel_prefix)
