// The ways by which objects reach us: files that users wrote, dumps, and Kubernetes' watches.

#include "cli/dumps/snapshot.hpp"
#include "cli/files/document.hpp"
#include "cli/objects/references.hpp"
#include "k8s/client/collection.hpp"
#include "net/http/parser.hpp"
#include "resources/resources.hpp"
#include "tests/fuzz/targets.hpp"

#include <sys/mman.h>

namespace troupe::fuzz {

namespace {

class memory_file {
public:
  explicit memory_file(std::string_view content) { write_all(file_, content); }

  [[nodiscard]] fs::path path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

private:
  file_descriptor file_{memfd_create("input", MFD_CLOEXEC)};
};

class recording final : public net::byte_stream {
public:
  explicit recording(std::string bytes) : bytes_{std::move(bytes)} {}

  std::size_t read(std::span<char> into) override {
    const auto count = bytes_.copy(into.data(), std::min<std::size_t>(into.size(), 97), position_);
    position_ += count;
    return count;
  }

  void write(std::string_view /*bytes*/) override {}
  bool has_input(duration /*max_wait*/) override { return true; }
  [[nodiscard]] int descriptor() const override { return -1; }
  void set_limit(net::wait_limit /*limit*/) override {}

private:
  std::string bytes_;
  std::size_t position_ = 0;
};

void read_as_node_would(kind what, const std::string& text) {
  for (const auto can : {machine_capabilities, kubernetes_capabilities})
    for (const auto read = parse_resource(what, text, can); const auto& found : read->findings)
      require(!found.text().empty(), "a finding says what is wrong");
}

void read_by_its_kind(const json::object& object) {
  for (const auto& info : all_kinds()) {
    if (info.name != text_at(object, {"kind"}))
      continue;
    (void)cli::references_of(info.id, object);
    read_as_node_would(info.id, json::serialize(object));
  }
}

} // namespace

void specs(std::string_view input) {
  for (const auto& one : cli::read_documents(memory_file{input}.path()))
    read_by_its_kind(one.object);
}

void dumps(std::string_view input) {
  for (const auto& [what, object] : cli::snapshot::read(memory_file{input}.path()).objects)
    read_as_node_would(what, json::serialize(object));
}

void watches(std::string_view input) {
  std::string response = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
  net::append_chunk(response, input.substr(0, input.size() / 2));
  net::append_chunk(response, input.substr(input.size() / 2));
  auto stream = net::send_through(std::make_unique<recording>(response.append(net::last_chunk)),
                                  {.target = "/"}, never);
  for (k8s::event_stream events{std::move(stream), 1}; !events.has_ended();) {
    const auto batch = events.next(0s);
    for (const auto& event : batch.events) {
      require(event.object.version <= batch.version, "the position is past every event");
      read_by_its_kind(members_at(parse_json(event.object.json), {}));
    }
  }
}

} // namespace troupe::fuzz
