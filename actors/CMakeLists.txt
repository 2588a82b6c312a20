add_folder_library(actors)
target_link_libraries(actors PUBLIC messages dispatch PRIVATE spdlog::spdlog)
