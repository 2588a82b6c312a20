#include "actors/router/router.hpp"

#include "actors/function/function.hpp"
#include "actors/last_children.hpp"
#include "actors/restart_policy.hpp"
#include "actors/router/report_tracker.hpp"
#include "actors/router/route_builder.hpp"
#include "base/digest.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

namespace troupe::actors {

namespace {

class router_state {
public:
  using handle = router_actor::extend_with<board_listener, linked_router,
                                           function_owner>::extend<caf::reacts_to<wake_up>>;
  static constexpr const char* name = "router";

  router_state(handle::pointer self, router_context context)
      : self_{self}, context_{std::move(context)}, mailbox_{mailbox_of(handle{self})},
        routes_{*context_.routes->load(), mailbox_}, report_tracker_{random_number() / 2} {
    self_->set_down_handler([this](const caf::down_msg& down) { function_ended(down); });
    self_->send(context_.peers, router_started{handle{self_}});
    self_->send(context_.watcher, subscribe{handle{self_}});
    // Boards in use need an actor now, since the pool manager takes back unreported leases.
    routes_.table().for_each_board([this](const dispatch::board_ptr& board) {
      if (!board->leases().empty() || board->waiting() > 0)
        ensure_actor(board);
    });
  }

  router_state(const router_state&) = delete;
  router_state& operator=(const router_state&) = delete;
  ~router_state() { report_last_children(self_->system(), "router", describe_self()); }

  handle::behavior_type behavior() {
    return {
        [this](describe) { return describe_self(); },
        [this](const changes& batch) { apply(batch); },
        [this](flush) { return first_batch_.pass(self_); },
        [this](const board_changed& note) {
          if (note.board->function())
            ensure_actor(note.board);
          tell_if_running(note.board->function_uid(), note);
        },
        [this](pool_manager_changed) { join(); },
        [this](const holdings& report) {
          self_->send(context_.peers, report);
          report_tracker_.heard(report);
          confirm_if_reported();
        },
        [this](const holdings_noted& message) {
          tell_if_running(message.to.function_uid, message);
        },
        [this](const slots_wanted& message) { pass_on(message); },
        [this](const lookup_answered& message) { pass_on(message); },
        [this](const lookup_failed& message) { pass_on(message); },
        [this](const lease_recalled& message) { pass_on(message); },
        [this](const lease_resized& message) { pass_on(message); },
        [this](wake_up) {
          timer_.fired(self_->clock().now());
          for (auto& [uid, function] : children_)
            if (!function.handle)
              launch_when_due(function);
        },
    };
  }

private:
  struct child {
    function_actor handle; ///< Null while it waits to be restarted.
    dispatch::board_ptr board;
    std::string name;
    restart_policy restarts;
  };

  void join() {
    self_->send(context_.peers, router_joined{context_.name});
    report_tracker_.open();
    for (const auto& [uid, function] : children_)
      tell_if_running(uid, report_holdings{report_tracker_.ask(uid)});
    confirm_if_reported();
  }

  void confirm_if_reported() {
    if (report_tracker_.close_if_complete())
      self_->send(context_.peers, router_reported{context_.name});
  }

  void apply(const changes& batch) {
    auto [boards, reports] = routes_.apply(batch);
    context_.routes->store(routes_.table());
    for (const auto& board : boards)
      tell_if_running(board->function_uid(), board_changed{board});
    if (!reports.empty() && context_.writes_conditions)
      self_->send(context_.store, write_statuses{std::move(reports)});
    first_batch_.open();
  }

  void ensure_actor(const dispatch::board_ptr& board) {
    auto [place, is_new] = children_.try_emplace(board->function_uid());
    if (is_new) {
      place->second.board = board;
      place->second.name = board->function()->key().text();
      launch(place->second);
    }
  }

  void launch(child& function) {
    function.handle =
        spawn_function(self_->system(), {context_.name, handle{self_}, context_.peers},
                       function.board, report_tracker_.ask(function.board->function_uid()));
    function.board->set_owner(mailbox_of(function.handle));
    uids_[function.handle.address()] = function.board->function_uid();
    self_->monitor(function.handle);
    // Covers any alert that went to the previous owner after the new actor first read the board.
    self_->send(function.handle, board_changed{function.board});
  }

  void function_ended(const caf::down_msg& down) {
    const auto uid = uids_.extract(down.source).mapped();
    auto& function = children_.at(uid);
    if (!down.reason) {
      const auto board = children_.extract(uid).mapped().board;
      board->set_owner(mailbox_);
      if (board->waiting() > 0) // These callers came too late for the actor that has ended.
        self_->send(self_, board_changed{board});
      report_tracker_.forget(uid);
      confirm_if_reported();
      return;
    }
    spdlog::warn("restarting the actor of function {}: {}", function.name,
                 self_->system().render(down.reason));
    function.handle = nullptr;
    function.restarts.ended(down.reason, self_->clock().now());
    launch_when_due(function);
  }

  /// Warm calls go on meanwhile, and the successor's report makes up for the messages it missed.
  void launch_when_due(child& function) {
    if (self_->clock().now() < function.restarts.due())
      timer_.set(self_, function.restarts.due());
    else
      launch(function);
  }

  template <class Message>
  bool tell_if_running(const std::string& uid, const Message& message) {
    const auto found = children_.find(uid);
    if (found != children_.end() && found->second.handle)
      self_->send(found->second.handle, message);
    return found != children_.end();
  }

  template <class Message>
  void pass_on(const Message& message) {
    if (tell_if_running(message.to.function_uid, message))
      return;
    // The pool manager knows of a lease that we do not. A new actor's report corrects it.
    if (const auto board = routes_.board(message.to.function_uid))
      ensure_actor(board);
    else if constexpr (std::is_same_v<Message, lease_recalled>)
      self_->send(context_.peers, lease_returned{message.to, message.id});
  }

  [[nodiscard]] description describe_self() const {
    description result{
        {{"functions", routes_.function_count()}, {"triggers", routes_.trigger_count()}}, {}};
    for (const auto& [uid, function] : children_)
      if (function.handle)
        result.children.push_back(
            {"function", function.name, function.restarts.count(), function.handle});
    return result;
  }

  handle::pointer self_;
  router_context context_;
  dispatch::slot_board::alert mailbox_;
  route_builder routes_;
  report_tracker report_tracker_;
  first_batch_gate first_batch_;
  wake_up_timer timer_;
  std::map<std::string, child> children_; ///< By function uid.
  std::map<caf::actor_addr, std::string> uids_;
};

} // namespace

router_actor spawn_router(caf::actor_system& system, router_context context) {
  return spawn_from_state<router_state>(system, std::move(context));
}

} // namespace troupe::actors
