add_library(@name@::shared SHARED IMPORTED GLOBAL)
set_target_properties(@name@::shared PROPERTIES
  IMPORTED_LOCATION "${CMAKE_CURRENT_LIST_DIR}/@library@"
  @linked@
  INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}")
