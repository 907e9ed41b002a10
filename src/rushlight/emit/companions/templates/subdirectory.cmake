# add_subdirectory(<this folder>), then link @name@::@name@.
include("${CMAKE_CURRENT_LIST_DIR}/@name@Config.cmake")
