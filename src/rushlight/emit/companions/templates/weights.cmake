set(@name@_WEIGHTS "${CMAKE_CURRENT_LIST_DIR}/@name@.weights" CACHE INTERNAL "The file to ship beside the program")
