add_library(actors STATIC
  builder/build_plan.cpp builder/builder.cpp builder/package_writes.cpp
  canary/canary.cpp canary/judgement.cpp
  function/admission.cpp function/function.cpp
  peers/call_relay.cpp peers/mesh.cpp peers/peers.cpp
  pool/pool.cpp pool/stock.cpp
  pool_manager/fleet.cpp pool_manager/fleet_policy.cpp pool_manager/fleet_sharing.cpp
  pool_manager/pool_manager.cpp pool_manager/reports.cpp pool_manager/scheduler.cpp
  pool_manager/start_book.cpp pool_manager/survey.cpp
  router/route_book.cpp router/router.cpp
  supervisor/supervisor.cpp
  triggers/outbox.cpp triggers/positions.cpp triggers/queue.cpp triggers/timer.cpp
  triggers/trigger.cpp triggers/trigger_book.cpp triggers/triggers.cpp triggers/watch.cpp
  watcher/catalog.cpp watcher/own_workers.cpp watcher/watcher.cpp)
target_link_libraries(actors PUBLIC messages dispatch PRIVATE spdlog::spdlog)
