add_library(dispatch STATIC route_table.cpp slot_board.cpp)
target_link_libraries(dispatch PUBLIC messages)
optimize_for_speed(route_table.cpp slot_board.cpp)
