add_folder_library(dispatch)
target_link_libraries(dispatch PUBLIC messages)
get_target_property(sources dispatch SOURCES)
optimize_for_speed(${sources})
