add_folder_library(net)
target_link_libraries(net
  PUBLIC messages dispatch
  PRIVATE Boost::headers CAF::io CAF::openssl CURL::libcurl OpenSSL::SSL PkgConfig::nats
    PkgConfig::nghttp2 PkgConfig::rdkafka spdlog::spdlog uring ZLIB::ZLIB)
optimize_for_speed(
  http/parser.cpp io/channel.cpp io/epoll_driver.cpp io/event_loop.cpp io/uring_driver.cpp
  proxy/async_calls.cpp proxy/call.cpp proxy/connection.cpp proxy/exchange.cpp
  proxy/forwarding.cpp proxy/idle_connections.cpp proxy/incoming_call.cpp proxy/io_thread.cpp
  proxy/call_record.cpp proxy/routing.cpp proxy/http1_relay.cpp
  proxy/http2_connection.cpp proxy/http2_stream.cpp proxy/request_handler.cpp
  proxy/route_guard.cpp proxy/rate_limiter.cpp http/http2.cpp)
# Beast asserts that a last chunk has five bytes before it has checked, which input can violate.
set_source_files_properties(blocking/websocket.cpp http/parser.cpp PROPERTIES
  COMPILE_DEFINITIONS BOOST_DISABLE_ASSERTS SKIP_PRECOMPILE_HEADERS ON)
