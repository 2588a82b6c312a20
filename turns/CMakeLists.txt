add_folder_library(turns)
target_link_libraries(turns PUBLIC ledger net PRIVATE spdlog::spdlog)
