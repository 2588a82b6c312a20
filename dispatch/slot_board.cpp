#include "dispatch/slot_board.hpp"

#include <algorithm>
#include <utility>

namespace troupe::dispatch {

namespace {

failure deleted() {
  return {errc::not_found, "the function was deleted"};
}

} // namespace

slot& slot::operator=(slot&& other) noexcept {
  slot previous{std::move(*this)};
  board_ = std::move(other.board_);
  lease_ = std::move(other.lease_);
  function_ = std::move(other.function_);
  return *this;
}

slot::~slot() {
  release({});
}

void slot::release(time_point now, worker_health health) {
  if (const auto board = std::exchange(board_, nullptr))
    board->release(lease_->id, now, health);
  lease_.reset();
  function_.reset();
}

/// Holds the lock for one change. At its end it gives free slots to waiters, unlocks, and only then
/// calls whoever must be told.
class slot_board::edit {
public:
  explicit edit(slot_board& board) : board_{board}, lock_{board.mutex_} {}
  edit(const edit&) = delete;
  edit& operator=(const edit&) = delete;

  ~edit() { // NOLINT(bugprone-exception-escape): without memory, no answer could be kept either.
    auto& queue = board_.queue_;
    while (!queue.empty()) {
      auto place = board_.take();
      if (!place)
        break;
      answer(board_.next_in_line(), std::move(place));
    }
    const auto owner = alerts_owner_ ? board_.owner_ : nullptr;
    lock_.unlock();
    for (auto& [deliver, outcome] : answers_)
      deliver(std::move(outcome));
    if (owner)
      owner(board_.shared_from_this());
  }

  /// Returns the next waiter.
  std::list<waiter>::iterator answer(std::list<waiter>::iterator caller, slot_or_failure outcome) {
    answers_.emplace_back(std::move(caller->deliver), std::move(outcome));
    return remove(caller);
  }

  std::list<waiter>::iterator remove(std::list<waiter>::iterator caller) {
    queue_changed();
    board_.yielding_ -= caller->yields ? 1 : 0;
    return board_.queue_.erase(caller);
  }

  void queue_changed() { alerts_owner_ |= std::exchange(board_.queue_is_watched_, false); }
  void alert_owner() { alerts_owner_ = true; }

private:
  slot_board& board_;
  std::unique_lock<std::mutex> lock_;
  std::vector<std::pair<decltype(waiter::deliver), slot_or_failure>> answers_;
  bool alerts_owner_ = false;
};

slot_board::slot_board(function_ptr function)
    : uid_{function->meta().uid}, takes_turns_{function->source->spec.takes_turns()},
      function_{std::move(function)} {}

function_ptr slot_board::function() const {
  const std::scoped_lock lock{mutex_};
  return function_;
}

slot slot_board::try_take() {
  const std::scoped_lock lock{mutex_};
  return take();
}

ticket slot_board::wait(waiter caller, std::size_t max_waiting) {
  edit change{*this};
  caller.id = ++last_ticket_;
  yielding_ += caller.yields ? 1 : 0;
  const auto place = queue_.insert(queue_.end(), std::move(caller));
  change.queue_changed();
  if (!function_)
    change.answer(place, deleted());
  else if (queue_.size() > max_waiting)
    change.answer(place, failure{errc::at_capacity,
                                 std::to_string(max_waiting) + " calls are already waiting"});
  return last_ticket_;
}

void slot_board::hang_up(ticket caller) {
  edit change{*this};
  const auto leaving = std::find_if(queue_.begin(), queue_.end(),
                                    [caller](const waiter& one) { return one.id == caller; });
  if (leaving != queue_.end())
    change.remove(leaving);
}

void slot_board::set_owner(alert owner) {
  const std::scoped_lock lock{mutex_};
  owner_.swap(owner);
  queue_is_watched_ = true;
}

void slot_board::set_function(function_ptr function) {
  edit change{*this};
  function_.swap(function);
  if (function_)
    takes_turns_ = function_->source->spec.takes_turns();
  leases_.keep_only(function_ ? function_->revision : "");
  if (!function || !function_ || function->revision != function_->revision)
    attachment_.reset();
  while (!function_ && !queue_.empty())
    change.answer(queue_.begin(), deleted());
  while (!queue_.empty() && function_->source->spec.is_static())
    change.answer(queue_.begin(), slot{});
}

board_ptr slot_board::successor() const {
  const std::scoped_lock lock{mutex_};
  return successor_;
}

void slot_board::set_successor(board_ptr board) {
  const std::scoped_lock lock{mutex_};
  successor_.swap(board);
}

std::shared_ptr<void> slot_board::attachment(const std::string& revision,
                                             std::shared_ptr<void> (&make)()) {
  const std::scoped_lock lock{mutex_};
  if (!function_ || function_->revision != revision)
    return make();
  if (!attachment_)
    attachment_ = make();
  return attachment_;
}

std::shared_ptr<void> slot_board::take_control() {
  const std::scoped_lock lock{mutex_};
  if (!controller_.expired())
    return nullptr;
  auto right = std::make_shared<bool>();
  controller_ = right;
  return right;
}

void slot_board::post(const lease& granted, time_point now, worker_health health) {
  const edit change{*this};
  const auto is_usable =
      health == worker_health::healthy && function_ && function_->revision == granted.revision;
  leases_.post(granted, now, is_usable ? std::nullopt : std::optional{health});
}

bool slot_board::resize(lease_id id, std::int64_t change) {
  const edit resizing{*this};
  return leases_.resize(id, change);
}

void slot_board::yield_next(std::uint32_t count) {
  const std::scoped_lock lock{mutex_};
  leases_.yield_next(count);
}

void slot_board::offer(std::uint32_t wanted, duration if_idle_for, time_point now) {
  const std::scoped_lock lock{mutex_};
  leases_.offer(wanted, if_idle_for, now);
}

std::optional<duration> slot_board::withdraw(lease_id id, duration if_idle_for, time_point now) {
  const std::scoped_lock lock{mutex_};
  return leases_.withdraw(id, if_idle_for, now);
}

std::vector<slot_board::returned_slots> slot_board::collect() {
  const std::scoped_lock lock{mutex_};
  return leases_.collect();
}

void slot_board::watch_queue() {
  const std::scoped_lock lock{mutex_};
  queue_is_watched_ = true;
}

time_point slot_board::refuse_until(time_point cutoff, const failure& why) {
  edit change{*this};
  auto next_deadline = never;
  for (auto one = queue_.begin(); one != queue_.end();) {
    if (one->deadline <= cutoff)
      one = change.answer(one, why);
    else
      next_deadline = std::min(next_deadline, one++->deadline);
  }
  return next_deadline;
}

slot_board::queue_summary slot_board::summarize_queue(time_point now, duration max_wait) const {
  const std::scoped_lock lock{mutex_};
  queue_summary summary{.waiting = queue_.size()};
  for (const auto& one : queue_) {
    if (one.since + max_wait > now) {
      summary.next_overdue = one.since + max_wait;
      break;
    }
    ++summary.overdue;
  }
  return summary;
}

std::size_t slot_board::waiting() const {
  const std::scoped_lock lock{mutex_};
  return queue_.size();
}

std::uint64_t slot_board::arrivals() const {
  const std::scoped_lock lock{mutex_};
  return last_ticket_;
}

std::uint64_t slot_board::ended_calls() const {
  const std::scoped_lock lock{mutex_};
  return ended_calls_;
}

bool slot_board::has_open_lease() const {
  const std::scoped_lock lock{mutex_};
  return std::any_of(leases_.all().begin(), leases_.all().end(),
                     [](const lease_entry& entry) { return entry.is_open(); });
}

std::vector<slot_board::lease_entry> slot_board::leases() const {
  const std::scoped_lock lock{mutex_};
  return leases_.all();
}

void slot_board::release(lease_id id, time_point now, worker_health health) {
  edit change{*this};
  ++ended_calls_;
  if (leases_.release(id, now, health))
    change.alert_owner();
}

std::list<slot_board::waiter>::iterator slot_board::next_in_line() {
  return yielding_ == queue_.size() ? queue_.begin()
                                    : std::ranges::find(queue_, false, &waiter::yields);
}

slot slot_board::take() {
  slot taken;
  if (const auto* entry = function_ ? leases_.take(function_->scaling()) : nullptr) {
    taken.board_ = shared_from_this();
    taken.lease_ = entry->held;
    taken.function_ = function_;
  }
  return taken;
}

} // namespace troupe::dispatch
