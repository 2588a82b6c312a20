add_folder_library(messages)
target_link_libraries(messages PUBLIC resources CAF::core)
