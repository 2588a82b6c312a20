#include "actors/triggers/positions.hpp"

#include "messages/protocols/hosting.hpp"

namespace troupe::actors {

namespace {

class positions_state {
public:
  using handle = positions_actor::extend<caf::reacts_to<wake_up>>;
  static constexpr const char* name = "positions";

  positions_state(handle::pointer self, position_store_opener open, std::set<std::string> living)
      : self_{self}, open_{std::move(open)}, living_{std::move(living)} {}
  positions_state(const positions_state&) = delete;
  positions_state& operator=(const positions_state&) = delete;

  ~positions_state() {
    for (auto& [uid, reply] : waiting_)
      reply.deliver(caf::make_error(caf::sec::request_receiver_down));
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          return description{{{"positions", stored_.size()}, {"writes", writes_}}, {}};
        },
        [this](const load_position& request) { return load(request.uid); },
        [this](save_position& request) {
          edit(request.uid, std::move(request.json));
          return waiting_.emplace_back(request.uid, self_->make_response_promise<done>()).second;
        },
        [this](const forget_position& request) { edit(request.uid, std::nullopt); },
        [this](wake_up) { commit(); },
    };
  }

private:
  position_store& store() {
    if (!store_) {
      auto opened = open_();
      stored_ = opened->load();
      store_ = std::move(opened);
      for (const auto& [uid, json] : stored_)
        if (!living_.contains(uid) && !edits_.contains(uid))
          edit(uid, std::nullopt);
      living_.clear();
    }
    return *store_;
  }

  caf::result<stored_position> load(const std::string& uid) {
    try {
      (void)store();
      if (edits_.contains(uid)) // The asker's predecessor left an unsaved edit.
        commit();
      if (auto fresh = store().load_again(uid))
        return stored_position{std::move(*fresh)};
    } catch (const std::exception& thrown) {
      return to_error(failure_of(thrown));
    }
    const auto found = stored_.find(uid);
    return stored_position{found == stored_.end() ? "" : found->second};
  }

  void edit(const std::string& uid, std::optional<std::string> json) {
    if (edits_.empty())
      self_->send(self_, wake_up{});
    edits_[uid] = std::move(json);
  }

  void commit() {
    if (edits_.empty())
      return;
    std::map<std::string, failure> failed;
    try {
      failed = store().save(edits_);
      ++writes_;
    } catch (const std::exception& thrown) {
      for (const auto& [uid, json] : edits_)
        failed[uid] = failure_of(thrown);
    }
    for (auto& [uid, json] : std::exchange(edits_, {})) {
      if (!json)
        stored_.erase(uid);
      else if (!failed.contains(uid))
        stored_[uid] = std::move(*json);
    }
    for (auto& [uid, reply] : std::exchange(waiting_, {})) {
      if (const auto problem = failed.find(uid); problem == failed.end()) {
        reply.deliver(done{});
      } else {
        reply.deliver(to_error(problem->second));
        if (problem->second.code == errc::conflict)
          self_->quit(to_error(problem->second));
      }
    }
  }

  handle::pointer self_;
  position_store_opener open_;
  std::set<std::string> living_;
  std::unique_ptr<position_store> store_;
  string_map stored_;
  position_store::edits edits_;
  std::vector<std::pair<std::string, caf::typed_response_promise<done>>> waiting_;
  std::uint64_t writes_ = 0;
};

} // namespace

positions_actor spawn_positions(caf::actor_system& system, position_store_opener open,
                                std::set<std::string> living) {
  return spawn_from_state<positions_state, caf::detached>(system, std::move(open),
                                                          std::move(living));
}

} // namespace troupe::actors
