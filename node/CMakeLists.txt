add_folder_library(node)
target_link_libraries(node PUBLIC actors api k8s local PRIVATE spdlog::spdlog)
