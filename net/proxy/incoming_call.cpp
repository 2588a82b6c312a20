#include "net/proxy/incoming_call.hpp"

#include "base/text.hpp"
#include "base/url.hpp"

#include <algorithm>

namespace troupe::net {

namespace {

constexpr std::size_t max_raised_bytes = 512;

} // namespace

void incoming_call::reset(const message_head& head, time_point now) {
  head_ = &head;
  body_.clear();
  request_id_.clear();
  trace_.header.clear();
  raised_.clear();
  counter_.reset();
  response_bytes_ = 0;
  request_ = request_phase::head;
  response_ = response_phase::none;
  began_ = now;
  status_ = caller_left;
  has_answer_failed_ = false;
}

void incoming_call::note_response(int status) {
  response_ = response_phase::begun;
  status_ = status;
  if (!counter_)
    return;
  if (status != caller_left)
    ++counter_->calls;
  if (status >= 400)
    std::exchange(counter_, nullptr)->failures += status != caller_left ? 1 : 0;
}

void incoming_call::note_cause(const message_head& response) {
  const auto sent = response.find(cause_header);
  auto text = percent_decode(sent).value_or(std::string{sent});
  std::ranges::replace_if(text, is_control, ' ');
  raised_ = valid_utf8(trim(text).substr(0, max_raised_bytes));
}

void incoming_call::count_as_failed(std::string cause) {
  raised_ = std::move(cause);
  has_answer_failed_ = response_begun();
  if (has_answer_failed_ && counter_)
    ++std::exchange(counter_, nullptr)->failures;
}

} // namespace troupe::net
