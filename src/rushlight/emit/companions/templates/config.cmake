# find_package(@name@ CONFIG REQUIRED PATHS <this folder>), then link @name@::@name@.
if(TARGET @name@::@name@)
  return()
endif()

add_library(@name@::@name@ STATIC IMPORTED GLOBAL)
set_target_properties(@name@::@name@ PROPERTIES
  IMPORTED_LOCATION "${CMAKE_CURRENT_LIST_DIR}/lib@name@.a"
  INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}")
