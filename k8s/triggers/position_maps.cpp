#include "k8s/triggers/position_maps.hpp"

#include "base/digest.hpp"
#include "base/task_group.hpp"

namespace troupe::k8s {

namespace {

constexpr std::size_t max_parallel_writes = 8;
constexpr std::string_view writer_annotation = "troupe/writer";

class position_maps final : public position_store {
public:
  position_maps(api_client api, installation ours)
      : api_{std::move(api)}, ours_{std::move(ours)}, prefix_{ours_.name + "-position-"},
        maps_{"/api/v1", "configmaps", ours_.own_namespace,
              label_selector(std::string{position_label} + ',' + std::string{installation_label} +
                             '=' + ours_.name)} {}

  string_map load() override {
    string_map all;
    for (object_page page;;) {
      page = list_page(api_, maps_, page.continue_token);
      for (const auto& [key, version, text] : page.objects) {
        if (!key.name.starts_with(prefix_))
          continue;
        const auto uid = key.name.substr(prefix_.size());
        versions_[uid] = version;
        all[uid] = text_at(parse_json(text), {"data", "position"});
      }
      if (page.continue_token.empty())
        return all;
    }
  }

  std::map<std::string, failure> save(const edits& wanted) override {
    std::vector<job> jobs;
    jobs.reserve(wanted.size());
    for (const auto& [uid, json] : wanted)
      jobs.push_back({uid, json, versions_[uid]});
    {
      std::atomic<std::size_t> next = 0;
      const auto work = [&] {
        for (std::size_t mine = 0; (mine = next++) < jobs.size();)
          attempt(jobs[mine]);
      };
      task_group helpers;
      for (std::size_t i = 1; i < std::min(jobs.size(), max_parallel_writes); ++i)
        helpers.run(work);
      work();
    }
    std::map<std::string, failure> failed;
    for (const auto& one : jobs) {
      if (one.problem)
        failed[one.uid] = *one.problem;
      else if (!one.json)
        versions_.erase(one.uid);
    }
    return failed;
  }

private:
  struct job {
    const std::string& uid;
    const std::optional<std::string>& json;
    store_version& version; ///< Zero if we know of no such object.
    std::optional<failure> problem = {};
  };

  [[nodiscard]] std::string path_of(const job& one) const {
    return maps_.path_of({ours_.own_namespace, prefix_ + one.uid});
  }

  void attempt(job& one) const {
    try {
      if (one.json)
        write(one, *one.json);
      else if (one.version != 0)
        api_.fetch({.method = "DELETE", .target = path_of(one)});
    } catch (const std::exception& thrown) {
      one.problem = failure_of(thrown);
    }
  }

  void write(job& one, const std::string& position) const {
    try {
      return send(one, position);
    } catch (const error& refusal) {
      if (refusal.code() == errc::not_found)
        one.version = 0;
      else if (refusal.code() == errc::conflict || refusal.code() == errc::already_exists)
        one.version = version_of_own_write(one);
      else
        throw;
    }
    send(one, position);
  }

  /// An earlier write of ours may have landed though its answer was lost.
  [[nodiscard]] store_version version_of_own_write(const job& one) const {
    const auto current = read_object(api_.fetch({.target = path_of(one)}));
    if (text_at(parse_json(current.json), {"metadata", "annotations", writer_annotation}) !=
        writer_)
      throw error{errc::conflict, "another node has written " + current.key.name};
    return current.version;
  }

  void send(job& one, const std::string& position) const {
    json::object map;
    auto& meta = object_at(map, {"metadata"});
    meta = {{"name", prefix_ + one.uid},
            {"labels", {{installation_label, ours_.name}, {position_label, "true"}}}};
    object_at(meta, {"annotations"})[writer_annotation] = writer_;
    if (one.version != 0)
      meta["resourceVersion"] = std::to_string(one.version);
    object_at(map, {"data"})["position"] = position;
    const auto body = json::serialize(map);
    one.version = read_object(api_.fetch(one.version == 0 ? with_json("POST", maps_.path(), body)
                                                          : with_json("PUT", path_of(one), body)))
                      .version;
  }

  api_client api_;
  installation ours_;
  std::string prefix_;
  collection maps_;
  std::string writer_ = random_hex(8);
  std::map<std::string, store_version> versions_;
};

} // namespace

std::unique_ptr<position_store> open_position_maps(api_client api, installation ours) {
  return std::make_unique<position_maps>(std::move(api), std::move(ours));
}

} // namespace troupe::k8s
