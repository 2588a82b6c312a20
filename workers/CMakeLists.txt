add_library(workers STATIC code.cpp log_book.cpp runtime_protocol.cpp zip.cpp)
target_link_libraries(workers PUBLIC messages net PRIVATE LibArchive::LibArchive)
