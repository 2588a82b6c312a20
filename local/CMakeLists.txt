add_library(local STATIC
  data_dir.cpp
  launcher/build.cpp launcher/code_cache.cpp launcher/cpu_probe.cpp launcher/host.cpp
  launcher/launcher.cpp launcher/listeners.cpp launcher/memory_guard.cpp
  launcher/process.cpp launcher/reaper.cpp launcher/runtimes.cpp launcher/sandbox.cpp
  launcher/start_planner.cpp launcher/worker.cpp launcher/worker_load.cpp
  store/object_rules.cpp store/object_store.cpp store/position_file.cpp store/sqlite.cpp
  store/store.cpp)
target_link_libraries(local PUBLIC messages net workers PRIVATE SQLite::SQLite3 spdlog::spdlog)
