#include "surefoot/engine/recording.h"

namespace surefoot::engine {
namespace {

constinit thread_local std::span<const Stream> replayed_streams;

}  // namespace

void require_not_recording(const char* what) {
  require<NotImplementedError>(Recorder::current == nullptr, "a graph cannot replay ", what,
                               "; do this outside build");
}

Stream replayed(Stream stream) {
  const auto number = static_cast<uint64_t>(stream.key) - kRecordedStream.key;
  if (number >= replayed_streams.size()) return stream;
  const Stream& start = replayed_streams[number];
  const auto offset = static_cast<uint64_t>(stream.first) - kRecordedStream.first;
  return {start.key, static_cast<int64_t>(start.first + offset)};
}

std::span<const Stream> set_replayed(std::span<const Stream> streams) {
  return std::exchange(replayed_streams, streams);
}

}  // namespace surefoot::engine
