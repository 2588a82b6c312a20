#include "actors/function/function.hpp"

#include "actors/function/admission.hpp"
#include "base/overloaded.hpp"
#include "dispatch/lease_view.hpp"
#include "messages/protocols/hosting.hpp"

namespace troupe::actors {

namespace {

class function_state {
public:
  using handle = function_actor::extend<caf::reacts_to<wake_up>>;
  static constexpr const char* name = "function";

  function_state(handle::pointer self, const function_context& context,
                 const dispatch::board_ptr& board, std::uint64_t round)
      : self_{self}, router_{context.router}, pool_manager_{context.pool_manager}, board_{board},
        machine_{context.router_name, board}, due_round_{round} {
    self_->set_down_handler([self](const caf::down_msg&) { self->quit(); });
    self_->monitor(router_);
    report_if_due();
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) { return describe_self(); },
        [this](const board_changed&) { perform(machine_.advance(now())); },
        [this](const holdings_noted& message) { perform(machine_.receive(message, now())); },
        [this](const lookup_answered& message) { perform(machine_.receive(message, now())); },
        [this](const lookup_failed& message) { perform(machine_.receive(message, now())); },
        [this](const lease_recalled& message) { perform(machine_.receive(message, now())); },
        [this](const lease_resized& message) { perform(machine_.receive(message, now())); },
        [this](const slots_wanted& message) { perform(machine_.receive(message, now())); },
        [this](report_holdings request) {
          if (control_ && machine_.is_blank())
            return self_->quit();
          due_round_ = request.round;
          report_if_due();
        },
        [this](wake_up) {
          timer_.fired(now());
          report_if_due();
          perform(machine_.advance(now()));
        },
    };
  }

private:
  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  void report_if_due() {
    if (!control_)
      control_ = board_->take_control();
    if (!control_)
      timer_.set(self_, now() + 1ms);
    else if (due_round_ != 0)
      perform(machine_.report(std::exchange(due_round_, 0)));
  }

  void perform(admission::effects effects) {
    const overloaded carry_out{
        [&](wake_at& wake) { timer_.set(self_, wake.when); },
        [&](holdings& report) { self_->send(router_, std::move(report)); },
        [&](auto& message) { self_->send(pool_manager_, std::move(message)); },
    };
    // Counted first, so that the figures are current by the time anyone sees an effect.
    count_lookups();
    for (auto& effect : effects)
      std::visit(carry_out, effect);
    if (machine_.finished())
      self_->quit();
  }

  /// The counts go to the board's meter, which outlasts this actor.
  void count_lookups() {
    const auto& totals = machine_.totals();
    if (totals.lookups != counted_.lookups || totals.coalesced != counted_.coalesced)
      board_->meter().count_lookups(totals.lookups - counted_.lookups,
                                    totals.coalesced - counted_.coalesced);
    counted_ = totals;
  }

  [[nodiscard]] description describe_self() const {
    const auto function = board_->function();
    const auto& totals = machine_.totals();
    return {{{"revision", function ? function->revision : ""},
             {"waiting", board_->waiting()},
             {"lookups", totals.lookups},
             {"coalesced", totals.coalesced},
             {"coldStarts", totals.cold_starts},
             {"loadFailures", totals.load_failures},
             {"leases", dispatch::describe_leases(*board_)}},
            {}};
  }

  handle::pointer self_;
  function_owner router_;
  lease_source pool_manager_;
  dispatch::board_ptr board_;
  std::shared_ptr<void> control_;
  admission machine_;
  admission::counters counted_;
  std::uint64_t due_round_;
  wake_up_timer timer_;
};

} // namespace

function_actor spawn_function(caf::actor_system& system, function_context context,
                              dispatch::board_ptr board, std::uint64_t round) {
  return spawn_from_state<function_state>(system, std::move(context), std::move(board), round);
}

dispatch::slot_board::alert mailbox_of(board_listener listener) {
  return [listener = std::move(listener)](dispatch::board_ptr board) {
    caf::anon_send(listener, board_changed{std::move(board)});
  };
}

} // namespace troupe::actors
