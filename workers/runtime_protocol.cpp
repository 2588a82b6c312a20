#include "workers/runtime_protocol.hpp"

#include "messages/json.hpp"
#include "messages/text.hpp"

#include <algorithm>
#include <array>

namespace troupe::workers {

namespace {

constexpr std::size_t max_explanation_bytes = 2048;

/// Our addition to the protocol. A runtime that has set the variables sends it back.
constexpr const char* variables_header = "X-Troupe-Variables";

json::object metadata_of(const object_meta& meta) {
  json::object result{{"name", meta.key.name},
                      {"namespace", meta.key.ns},
                      {"uid", meta.uid},
                      {"resourceVersion", meta.resource_version},
                      {"generation", meta.generation},
                      {"creationTimestamp", meta.created}};
  for (const auto& [key, value] : meta.labels)
    object_at(result, {"labels"})[key] = value;
  for (const auto& [key, value] : meta.annotations)
    object_at(result, {"annotations"})[key] = value;
  return result;
}

void replace_all(std::string& text, const std::string& old, const std::string& with) {
  for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size()))
    text.replace(at, old.size(), with);
}

} // namespace

const char* code_name(const runtime_spec& runtime) {
  return runtime.version == 1 ? "user" : "deployarchive";
}

void for_each_file(const resolved_function& function,
                   const std::function<void(const fs::path&, const std::string&)>& place) {
  for (const auto& [folder, sets] :
       {std::pair{"secrets", &function.secrets}, {"configs", &function.config_maps}})
    for (const auto& set : *sets)
      for (const auto& [name, content] : set->spec.files)
        place(fs::path{folder} / set->meta.key.ns / set->meta.key.name / name, content);
}

net::client_request load_request(const resolved_function& function, const fs::path& code_path) {
  const auto version = function.env->spec.runtime.version;
  if (version == 1 && function.variables.empty())
    return {"POST", "/specialize", {{"Content-Type", "text/plain"}}};
  json::object body;
  if (version > 1)
    body = {{"filepath", code_path.string()},
            {"functionName", function.source->spec.entry_point},
            {"url", ""},
            {"FunctionMetadata", metadata_of(function.meta())},
            {"envVersion", version}};
  for (const auto& [name, value] : function.variables)
    object_at(body, {"variables"})[name] = value;
  net::client_request request{"POST",
                              version == 1 ? "/specialize" : "/v2/specialize",
                              {{"Content-Type", "application/json"}},
                              json::serialize(body)};
  if (!function.variables.empty())
    request.headers.emplace_back(variables_header, "1");
  return request;
}

std::optional<std::string> read_complaint(const net::client_request& load,
                                          net::http_stream& reply) {
  std::string complaint;
  while (complaint.size() < 2 * max_explanation_bytes && reply.read_some(complaint)) {
  }
  const auto has_variables =
      std::any_of(load.headers.begin(), load.headers.end(),
                  [](const auto& one) { return one.first == variables_header; });
  if (reply.head().status < 300 && has_variables && reply.head().find(variables_header).empty())
    return "this runtime cannot take a function's variables at its load; use Troupe's current "
           "image, or the executor newdeploy";
  if (reply.head().status < 300)
    return std::nullopt;
  // Fission's own runtimes answer with an empty object or a stock page, and print the cause.
  if (const auto text = trim(complaint); text.empty() || text == "{}" || text.starts_with("<!"))
    return "the runtime answered the load call with " + std::to_string(reply.head().status);
  return complaint;
}

std::string in_authors_terms(std::string text, const resolved_function& function,
                             const fs::path& code_path) {
  if (function.code) {
    replace_all(text, code_path.string() + '/', "");
    const auto& notes = function.code->meta.annotations;
    if (const auto name = notes.find(source_name_annotation); name != notes.end())
      replace_all(text, code_path, name->second);
  }
  return valid_utf8(trim(text).substr(0, max_explanation_bytes));
}

std::optional<std::string> runtime_for_image(std::string_view image, std::string_view role) {
  constexpr std::array<std::pair<const char*, const char*>, 4> runtimes_by_stem{
      {{"python-", "python"}, {"node-", "nodejs"}, {"nodejs-", "nodejs"}, {"binary-", "binary"}}};
  for (const auto& [stem, runtime] : runtimes_by_stem)
    if (is_image_named(image, std::string{stem}.append(role)))
      return runtime;
  return std::nullopt;
}

bool is_image_named(std::string_view image, std::string_view name) {
  image = image.substr(0, image.find('@'));
  image.remove_prefix(image.rfind('/') + 1);
  image = image.substr(0, image.find(':'));
  return image.starts_with(name) && (image.size() == name.size() || image[name.size()] == '-');
}

} // namespace troupe::workers
