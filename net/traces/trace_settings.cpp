#include "net/traces/trace_settings.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace troupe::net {

namespace {

constexpr std::string_view grpc_method =
    "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

struct variable {
  std::string name;
  std::string value;

  [[noreturn]] void refuse(std::string_view expected) const {
    throw error{errc::bad_request, fmt::format("{} must be {}, not '{}'", name, expected, value)};
  }

  void expect(std::initializer_list<std::string_view> choices) const {
    if (!value.empty() && !is_any_of(value, choices))
      refuse(join({choices.begin(), choices.end()}, " or "));
  }

  [[nodiscard]] duration milliseconds(duration usual) const {
    const auto count = parse_integer<std::uint32_t>(value);
    if (!value.empty() && count.value_or(0) == 0)
      refuse("a number of milliseconds above 0");
    return count ? *count * 1ms : usual;
  }

  /// From `a=b,c=d`. The error quotes nothing, since a header may hold a key.
  [[nodiscard]] string_map pairs() const {
    string_map all;
    for (const auto pair : split(value, ',')) {
      if (trim(pair).empty())
        continue;
      const auto equals = pair.find('=');
      const auto text = percent_decode(trim(pair.substr(equals + 1)));
      const auto key = trim(pair.substr(0, equals));
      if (equals == std::string_view::npos || key.empty() ||
          std::ranges::any_of(key, [](char c) { return c <= ' ' || c == ':'; }) || !text ||
          std::ranges::any_of(*text, is_control))
        throw error{errc::bad_request, name + " must be KEY=VALUE pairs between commas"};
      all.emplace(key, *text);
    }
    return all;
  }

  [[nodiscard]] std::string file() const {
    try {
      return value.empty() ? "" : read_file(value);
    } catch (const error& problem) {
      throw error{problem.code(), name + ": " + problem.what()};
    }
  }
};

void read_sampler(const variable& sampler, const variable& share, trace_settings& settings) {
  sampler.expect({"parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio",
                  "always_on", "always_off", "traceidratio"});
  settings.follows_caller = sampler.value.empty() || sampler.value.starts_with("parentbased_");
  if (sampler.value.ends_with("_off"))
    settings.sampled_share = 0;
  if (!sampler.value.ends_with("ratio") || share.value.empty())
    return;
  const std::string_view text = share.value;
  if (std::from_chars(text.begin(), text.end(), settings.sampled_share).ptr != text.end() ||
      std::isnan(settings.sampled_share) || settings.sampled_share < 0 ||
      settings.sampled_share > 1)
    share.refuse("a number from 0 to 1");
}

} // namespace

std::optional<trace_settings>
read_trace_settings(const std::function<const char*(const char*)>& lookup) {
  const auto get = [&](const std::string& name) {
    const auto* value = lookup(name.c_str());
    return variable{name, std::string{trim(value != nullptr ? value : "")}};
  };
  const auto of_exporter = [&](const std::string& suffix) {
    auto own = get("OTEL_EXPORTER_OTLP_TRACES_" + suffix);
    return own.value.empty() ? get("OTEL_EXPORTER_OTLP_" + suffix) : own;
  };
  const auto endpoint = of_exporter("ENDPOINT");
  const auto exporter = get("OTEL_TRACES_EXPORTER");
  if (is_any_of(get("OTEL_SDK_DISABLED").value, {"true"}) || exporter.value == "none" ||
      (endpoint.value.empty() && exporter.value != "otlp"))
    return std::nullopt;
  exporter.expect({"otlp"});
  const auto protocol = of_exporter("PROTOCOL");
  protocol.expect({"http/protobuf", "grpc"});
  of_exporter("COMPRESSION").expect({"none"});
  if (const auto propagators = get("OTEL_PROPAGATORS");
      !propagators.value.empty() && propagators.value.find("tracecontext") == std::string::npos)
    propagators.refuse("a list that has tracecontext");

  trace_settings settings;
  auto url = endpoint.value;
  if (url.empty())
    url = protocol.value == "grpc" ? "http://localhost:4317" : "http://localhost:4318";
  if (url.find("://") == std::string::npos)
    url.insert(0, is_any_of(of_exporter("INSECURE").value, {"true"}) ? "http://" : "https://");
  const auto parsed = attempt([&] { return server_url{url}; });
  const auto* server = std::get_if<server_url>(&parsed);
  if (server == nullptr)
    endpoint.refuse("an http or https URL");
  // Fission speaks gRPC without being told to, and 4317 is the port for that.
  settings.uses_grpc = protocol.value.empty() ? server->port == "4317" : protocol.value == "grpc";
  if (settings.uses_grpc)
    settings.url = server->text().append(grpc_method);
  else
    settings.url =
        endpoint.name.find("TRACES") != std::string::npos ? url : server->text() + "/v1/traces";
  settings.headers = of_exporter("HEADERS").pairs();
  settings.tls = {of_exporter("CERTIFICATE").file(), of_exporter("CLIENT_CERTIFICATE").file(),
                  of_exporter("CLIENT_KEY").file()};
  settings.timeout = of_exporter("TIMEOUT").milliseconds(settings.timeout);
  settings.batch_delay = get("OTEL_BSP_SCHEDULE_DELAY").milliseconds(settings.batch_delay);
  settings.resource = get("OTEL_RESOURCE_ATTRIBUTES").pairs();
  if (const auto service = get("OTEL_SERVICE_NAME").value; !service.empty())
    settings.resource["service.name"] = service;
  settings.resource.emplace("service.name", "troupe");
  read_sampler(get("OTEL_TRACES_SAMPLER"), get("OTEL_TRACES_SAMPLER_ARG"), settings);
  return settings;
}

} // namespace troupe::net
