set(sources function_meter.cpp route_table.cpp slot_board.cpp traffic_meter.cpp)
add_library(dispatch STATIC ${sources})
target_link_libraries(dispatch PUBLIC messages)
optimize_for_speed(${sources})
