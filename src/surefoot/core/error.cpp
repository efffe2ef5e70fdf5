#include "surefoot/core/error.h"

namespace surefoot {

std::string error_message(std::initializer_list<TextPart> parts) {
  const char* op = Op::current();
  return op == nullptr ? join(parts) : text(op, ": ", join(parts));
}

}  // namespace surefoot
