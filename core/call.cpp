#include <epifuse/core/call.hpp>

#include <epifuse/core/error.hpp>

namespace epifuse::detail {
namespace {

std::string stage_prefix(int position, const char* stage) {
  return position > 0 ? "stage " + std::to_string(position) + " (" + stage + "): " : "";
}

}  // namespace

void Call::refuse(const std::string& reason) const {
  throw Error(std::string("epifuse::") + name_ + ": " + reason);
}

void Call::refuse(const Request& request, const std::string& reason) const {
  refuse(stage_prefix(request.position, request.stage) + reason);
}

void Call::refuse_stage() const {
  refuse(stage_prefix(position_, stage_) + "a pipeline holds at most " + std::to_string(max_stages) +
         " stages, one of them a row stage");
}

}  // namespace epifuse::detail
