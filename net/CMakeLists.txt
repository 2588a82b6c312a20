add_library(net STATIC
  blocking/byte_stream.cpp blocking/client.cpp blocking/download.cpp blocking/http_stream.cpp
  blocking/task_group.cpp blocking/tls.cpp blocking/websocket.cpp
  brokers/driver.cpp brokers/jetstream.cpp brokers/jetstream_consumer.cpp brokers/kafka.cpp
  brokers/kafka_client.cpp brokers/nats_link.cpp
  http/parser.cpp
  io/channel.cpp io/epoll_driver.cpp io/event_loop.cpp io/files.cpp io/sockets.cpp
  io/tls_session.cpp io/uring_driver.cpp
  links/links.cpp links/secure_socket.cpp
  proxy/access_log.cpp proxy/addresses.cpp proxy/admin_access.cpp proxy/answers.cpp proxy/call.cpp
  proxy/call_record.cpp proxy/connection.cpp proxy/cors.cpp
  proxy/exchange.cpp proxy/forwarding.cpp proxy/gatekeeper.cpp
  proxy/idle_connections.cpp proxy/inside_calls.cpp proxy/io_thread.cpp proxy/relay.cpp
  proxy/routing.cpp proxy/server.cpp proxy/settings.cpp)
target_link_libraries(net
  PUBLIC messages dispatch
  PRIVATE Boost::headers CAF::io CAF::openssl OpenSSL::SSL PkgConfig::nats PkgConfig::rdkafka
    spdlog::spdlog uring)
optimize_for_speed(
  http/parser.cpp io/channel.cpp io/epoll_driver.cpp io/event_loop.cpp io/uring_driver.cpp
  proxy/call.cpp proxy/connection.cpp proxy/exchange.cpp
  proxy/forwarding.cpp proxy/idle_connections.cpp proxy/inside_calls.cpp proxy/io_thread.cpp
  proxy/call_record.cpp proxy/relay.cpp proxy/routing.cpp)
# Beast asserts that a last chunk has five bytes before it has checked, which input can violate.
set_source_files_properties(blocking/websocket.cpp http/parser.cpp PROPERTIES
  COMPILE_DEFINITIONS BOOST_DISABLE_ASSERTS SKIP_PRECOMPILE_HEADERS ON)
