add_folder_library(resources)
target_link_libraries(resources PUBLIC base cctz PRIVATE PkgConfig::re2 simdjson::simdjson)
optimize_for_speed(path_template.cpp)
