#include "api/admin/backlogs.hpp"
#include "api/admin/listings.hpp"
#include "api/context.hpp"
#include "api/other_nodes.hpp"
#include "api/patch.hpp"
#include "api/rights.hpp"
#include "base/digest.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace troupe::api {

namespace {

using action = write_object::action;

constexpr std::size_t max_object_bytes = 3U << 20U;
constexpr int max_patch_attempts = 20;

/// Fills in what the path already says, and refuses a body that says otherwise.
void agree_with_path(json::object& holder, const char* key, std::string_view expected) {
  const auto& given = value_at(holder, {key});
  if (given.is_null() || given == "")
    holder[key] = expected;
  else if (text_at(given, {}) != expected)
    throw error{errc::bad_request, std::string{key} + " is " + json::serialize(given) +
                                       " in the body, but \"" + std::string{expected} +
                                       "\" by the path"};
}

/// As in Kubernetes, `stringData` is only a way to write `data`.
void fold_string_data(json::object& secret) {
  for (const auto& entry : json::object{members_at(secret, {"stringData"})})
    object_at(secret, {"data"})[entry.key()] = base64_encode(text_at(entry.value(), {}));
  secret.erase("stringData");
}

class resource_request {
public:
  resource_request(const context& api, request& call, scope target, bool is_status)
      : api_{api}, call_{call}, target_{std::move(target)}, info_{info_of(target_.what)},
        replace_{is_status ? action::replace_status : action::replace} {}

  void create() {
    auto object = as_object(call_.read_json());
    target_.key.name = text_at(object, {"metadata", "name"});
    if (const auto stem = text_at(object, {"metadata", "generateName"});
        target_.key.name.empty() && !stem.empty())
      target_.key.name = stem.substr(0, 57) + random_hex(3);
    call_.created = target_.key.name;
    finish(201, write(action::create, std::move(object)));
  }

  void get() { call_.respond(200, api_.node.get({target_.what, target_.key}).json); }

  void replace() { finish(200, write(replace_, as_object(call_.read_json()))); }

  void patch() {
    const auto type = call_.media_type();
    if (type != "application/merge-patch+json" && type != "application/json-patch+json")
      throw refusal{415, "UnsupportedMediaType",
                    "a patch must be application/merge-patch+json or application/json-patch+json"};
    const auto change = call_.read_json();
    for (int attempt = 1;; ++attempt) {
      const auto stored = api_.node.get({target_.what, target_.key});
      auto object = parse_json(stored.json);
      (type == "application/json-patch+json" ? apply_json_patch : apply_merge_patch)(object,
                                                                                     change);
      try {
        return finish(200, write(replace_, as_object(std::move(object))));
      } catch (const error& problem) {
        // If nobody wrote in between, the conflict is with the version that the patch names.
        if (problem.code() != errc::conflict || attempt == max_patch_attempts ||
            api_.node.get({target_.what, target_.key}).version == stored.version)
          throw;
      }
    }
  }

  void remove() {
    const auto options = call_.read_json();
    is_dry_run_ = is_dry_run_ || !items_at(options, {"dryRun"}).empty();
    if (target_.what == kind::version)
      refuse_if_needed();
    const json::object conditions{{"metadata", members_at(options, {"preconditions"})}};
    finish(200, api_.node.write({action::remove, target_.what, target_.key,
                                 json::serialize(conditions), is_dry_run_}));
  }

private:
  [[nodiscard]] bool asks_for_dry_run() const {
    const auto value = call_.parameter("dryRun");
    if (!value.empty() && value != "All")
      throw error{errc::bad_request, "dryRun must be All"};
    return !value.empty();
  }

  void refuse_if_needed() const {
    const auto catalog = api_.node.catalog();
    const auto& name = target_.key.name;
    const auto function = find_function(*catalog, {target_.key.ns, function_of_version(name)});
    const auto history = function ? function->history : nullptr;
    if (history && std::ranges::any_of(history->versions, [&](const version_ptr& one) {
          return one->meta.key.name == name && (history->needs(one) || may_have_runs(api_, one));
        }))
      throw error{errc::forbidden,
                  name + " is live, or an alias, a trigger or a run needs it; move those first"};
  }

  static json::object as_object(json::value body) {
    if (!body.is_object())
      throw error{errc::bad_request, "the body must be a JSON object"};
    return std::move(body.get_object());
  }

  stored_object write(action does, json::object object) {
    agree_with_path(object, "apiVersion", info_.api_version);
    agree_with_path(object, "kind", info_.name);
    if (const auto& meta = value_at(object, {"metadata"}); meta.is_null() || meta.is_object()) {
      agree_with_path(object_at(object, {"metadata"}), "namespace", target_.key.ns);
      if (!target_.key.name.empty())
        agree_with_path(object_at(object, {"metadata"}), "name", target_.key.name);
    }
    auto text = json::serialize(object);
    if (text.size() > max_object_bytes)
      throw error{errc::too_large,
                  "the object exceeds " + std::to_string(max_object_bytes) + " bytes"};
    if (does != action::replace_status) {
      const auto parsed = parse_resource(target_.what, text, api_.config.can);
      admit(*parsed, value_at(object, {"spec"}), does);
      check_rights(api_, call_, target_.what, *parsed);
    }
    if (target_.what == kind::secret) {
      fold_string_data(object);
      text = json::serialize(object);
    }
    return api_.node.write({does, target_.what, target_.key, std::move(text), is_dry_run_});
  }

  void admit(const resource_base& parsed, const json::value& spec, action does) {
    auto findings = parsed.findings;
    if (target_.what == kind::environment) {
      const auto& runtime = static_cast<const environment&>(parsed).spec.runtime;
      const auto& check_runtime = api_.config.check_runtime;
      if (auto problem = check_runtime ? check_runtime(runtime) : std::nullopt)
        findings.push_back(std::move(*problem));
      if (does == action::replace &&
          number_at(parse_json(api_.node.get({target_.what, target_.key}).json),
                    {"spec", "version"}) != runtime.version)
        findings.push_back({finding::severity::invalid, "spec.version", "is immutable"});
    }
    if (target_.what == kind::version && does == action::replace &&
        value_at(parse_json(api_.node.get({target_.what, target_.key}).json), {"spec"}) != spec)
      findings.push_back({finding::severity::invalid, "spec", "is immutable"});

    json::array causes;
    std::vector<std::string> error_texts;
    warnings_.clear();
    for (const auto& found : findings) {
      if (found.level != finding::severity::invalid) {
        warnings_.push_back(found.text());
        continue;
      }
      causes.push_back(json::object{{"reason", "FieldValueInvalid"},
                                    {"field", found.field},
                                    {"message", valid_utf8(found.message)}});
      error_texts.push_back(found.text());
    }
    if (!error_texts.empty())
      throw refusal{
          422,
          "Invalid",
          std::string{info_.name} + " \"" + target_.key.name +
              "\" is invalid: " + join(error_texts, "; "),
          {{"name", target_.key.name}, {"kind", info_.name}, {"causes", std::move(causes)}}};
  }

  void finish(int status, const stored_object& result) {
    try {
      if (!is_dry_run_ && call_.parameter("wait") != "false")
        await_effect_everywhere(api_, target_.what, target_.key, result.version, effect_limit);
    } catch (const error& problem) {
      warnings_.push_back(std::string{"the change is stored, but not confirmed: "} +
                          problem.what());
    }
    // JSON's quoting is also a valid quoted string here, and keeps line breaks out of the header.
    for (const auto& warning : warnings_)
      call_.add_header("Warning", "299 - " + json::serialize(json::string{warning.substr(0, 500)}));
    call_.respond(status, result.json);
  }

  const context& api_;
  request& call_;
  scope target_;
  const kind_info& info_;
  action replace_;
  bool& is_dry_run_ = call_.is_dry_run = asks_for_dry_run();
  std::vector<std::string> warnings_;
};

} // namespace

void serve_resources(const context& api, request& call) {
  if (!api.config.serves_objects)
    throw error{errc::forbidden, "--objects-api is off; use Kubernetes' own API, as with "
                                 "'troupe --kube-context NAME'"};
  std::span<const std::string> path = call.segments();
  const std::size_t root_length = path.front() == "api" ? 2 : 3;
  if (path.size() <= root_length)
    call.refuse_path();
  const auto root = '/' + join({path.begin(), path.begin() + static_cast<int>(root_length)}, "/");
  path = path.subspan(root_length);
  object_key key;
  if (path.size() > 2 && path.front() == "namespaces") {
    key.ns = path[1];
    path = path.subspan(2);
  }
  const auto* info = find_kind(&kind_info::plural, path.front());
  if (info == nullptr || info->api_root() != root || (path.size() > 1 && key.ns.empty()))
    call.refuse_path();
  const auto is_status = path.size() == 3 && path[2] == "status" && info->has_status();
  if (path.size() > 2 && !is_status)
    call.refuse_path();
  key.name = path.size() > 1 ? path[1] : "";

  const scope target{info->id, key};
  resource_request object{api, call, target, is_status};
  const auto method = call.method();
  const auto is_collection = key.name.empty();
  if (is_collection && method == "GET")
    (call.flag("watch") ? serve_watch : serve_list)(api, call, target);
  else if (is_collection && method == "POST" && !key.ns.empty())
    object.create();
  else if (!is_collection && method == "GET")
    object.get();
  else if (!is_collection && method == "PUT")
    object.replace();
  else if (!is_collection && method == "PATCH")
    object.patch();
  else if (!is_collection && method == "DELETE" && !is_status)
    object.remove();
  else
    call.refuse_method();
}

} // namespace troupe::api
