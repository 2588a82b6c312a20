#include "net/proxy/file_relay.hpp"

#include "net/http/parser.hpp"

namespace troupe::net {

void file_relay::start(incoming_call& client, const file_answer& answer,
                       std::shared_ptr<const site> files) {
  message_head head;
  head.status = answer.status;
  head.reason = reason_phrase(answer.status);
  for (const auto& [name, value] : answer.headers)
    head.headers.push_back({name, value});
  if (answer.status != 304)
    head.content_length = answer.text.size() + answer.size;
  head.has_body = head.content_length > 0 && client.request().method != "HEAD";
  client.begin_response(head);
  if (head.has_body)
    client.continue_response(answer.text);
  files_ = std::move(files);
  offset_ = answer.offset;
  left_ = head.has_body ? answer.size : 0;
}

bool file_relay::advance(incoming_call& client) {
  for (std::string piece; left_ > 0 && !client.response_ended(); left_ -= piece.size()) {
    if (!client.has_room())
      return false;
    if (!files_->read(offset_, std::min<std::uint64_t>(left_, body_window), piece)) {
      client.count_as_failed();
      client.cut_off();
      break;
    }
    client.continue_response(piece);
    offset_ += piece.size();
  }
  if (!client.response_ended())
    client.end_response({});
  files_.reset();
  return true;
}

} // namespace troupe::net
