# find_package(@name@ CONFIG REQUIRED PATHS <this folder>), then link @name@::@name@.
if(TARGET @name@::@name@)
  get_target_property(@name@_FOUND_IN @name@::@name@ INTERFACE_INCLUDE_DIRECTORIES)
  get_filename_component(@name@_FOUND_IN "${@name@_FOUND_IN}" REALPATH)
  get_filename_component(@name@_ALSO_IN "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  if(NOT @name@_FOUND_IN STREQUAL @name@_ALSO_IN)
    message(FATAL_ERROR "${@name@_FOUND_IN} and ${@name@_ALSO_IN} both hold @name@: build one with another --name")
  endif()
  return()
endif()

add_library(@name@::@name@ STATIC IMPORTED GLOBAL)
set_target_properties(@name@::@name@ PROPERTIES
  IMPORTED_LOCATION "${CMAKE_CURRENT_LIST_DIR}/lib@name@.a"
  INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}")
