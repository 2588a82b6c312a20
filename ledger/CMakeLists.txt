add_folder_library(ledger)
target_link_libraries(ledger PUBLIC messages PRIVATE PostgreSQL::PostgreSQL spdlog::spdlog)
