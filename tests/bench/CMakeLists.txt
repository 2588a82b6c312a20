add_executable(troupe-plain-load plain_load.cpp)
target_link_libraries(troupe-plain-load PRIVATE net)
add_executable(troupe-static-backend static_backend.cpp)
target_link_libraries(troupe-static-backend PRIVATE net)
