// A stand-in for NCCL on the emulator, compiled against the real nccl.h. Ranks meet in the folder
// that the unique id names, and each message is a file. A call does its work at once.

#include <dlfcn.h>
#include <nccl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

struct ncclComm {
  std::string folder;
  int size, rank;
  void* context;
  std::map<int, int> sent, received;
};

namespace {

using Bytes = std::string;

std::map<std::string, int> calls, faults;
thread_local int depth = 0;
thread_local std::vector<std::function<void()>> later;

void expect(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "nccl stand-in: expected that %s\n", what);
  std::abort();
}

template <class... Arguments>
void driver(const char* name, Arguments... arguments) {
  static void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) ?: RTLD_DEFAULT;
  expect(reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...) == 0, name);
}

void* current_context() {
  void* context = nullptr;
  driver("cuCtxGetCurrent", &context);
  expect(context != nullptr, "a context is current");
  return context;
}

Bytes download(const void* source, size_t bytes) {
  Bytes data(bytes, 0);
  driver("cuMemcpyDtoH_v2", data.data(), source, bytes);
  return data;
}

void upload(void* target, const Bytes& data) {
  void* pinned = nullptr;
  driver("cuMemHostAlloc", &pinned, data.size(), 0U);
  std::memcpy(pinned, data.data(), data.size());
  driver("cuMemcpyHtoDAsync_v2", target, pinned, data.size(), nullptr);
  download(target, 1);
  driver("cuMemFreeHost", pinned);
}

std::string path(ncclComm_t comm, int from, int to, int number) {
  return comm->folder + "/" + std::to_string(from) + "-" + std::to_string(to) + "-" +
         std::to_string(number);
}

void put(ncclComm_t comm, int peer, const Bytes& data) {
  const std::string name = path(comm, comm->rank, peer, comm->sent[peer]++);
  std::ofstream(name + "~") << data;
  std::rename((name + "~").c_str(), name.c_str());
}

Bytes get(ncclComm_t comm, int peer, size_t bytes) {
  const std::string name = path(comm, peer, comm->rank, comm->received[peer]++);
  while (access(name.c_str(), F_OK) != 0) usleep(500);
  std::ifstream file(name);
  const Bytes data(std::istreambuf_iterator<char>(file), {});
  expect(data.size() == bytes, "both ends of a message have one size");
  return data;
}

size_t width(ncclDataType_t type) {
  if (type == ncclUint8 || type == ncclInt8) return 1;
  if (type == ncclFloat16 || type == ncclBfloat16) return 2;
  return type == ncclInt64 || type == ncclFloat64 ? 8 : 4;
}

template <class T, class Math = T>
Bytes fold_as(const std::vector<Bytes>& parts, ncclRedOp_t op) {
  Bytes result = parts[0];
  for (size_t i = 0; i < result.size() / sizeof(T); ++i) {
    auto total = Math(reinterpret_cast<const T*>(parts[0].data())[i]);
    for (size_t rank = 1; rank < parts.size(); ++rank) {
      const auto x = Math(reinterpret_cast<const T*>(parts[rank].data())[i]);
      if (op == ncclProd) total *= x;
      if (op == ncclSum || op == ncclAvg) total += x;
      if ((op == ncclMax && x > total) || (op == ncclMin && x < total)) total = x;
    }
    reinterpret_cast<T*>(result.data())[i] = T(op == ncclAvg ? total / Math(parts.size()) : total);
  }
  return result;
}

Bytes fold(const std::vector<Bytes>& parts, ncclDataType_t type, ncclRedOp_t op) {
  switch (type) {
    case ncclInt8:
      return fold_as<int8_t>(parts, op);
    case ncclUint8:
      return fold_as<uint8_t>(parts, op);
    case ncclInt32:
      return fold_as<int32_t>(parts, op);
    case ncclInt64:
      return fold_as<int64_t>(parts, op);
    case ncclFloat16:
      return fold_as<__half, float>(parts, op);
    case ncclBfloat16:
      return fold_as<__nv_bfloat16, float>(parts, op);
    case ncclFloat32:
      return fold_as<float>(parts, op);
    case ncclFloat64:
      return fold_as<double>(parts, op);
    default:
      expect(false, "the type is one of Surefoot's");
      return {};
  }
}

ncclResult_t enter(const char* name) {
  ++calls[name];
  return static_cast<ncclResult_t>(std::exchange(faults[name], 0));
}

/// Within a group, everything is sent before anything is awaited.
ncclResult_t launch(const char* name, ncclComm_t comm, cudaStream_t stream,
                    const std::function<void()>& send, const std::function<void()>& receive) {
  expect(stream == nullptr && current_context() == comm->context, "it is Surefoot's stream");
  if (const ncclResult_t fault = enter(name)) return fault;
  send();
  if (depth > 0) later.push_back(receive);
  if (depth == 0) receive();
  return ncclSuccess;
}

ncclResult_t gathering(const char* name, ncclComm_t comm, cudaStream_t stream, const void* source,
                       size_t bytes, const std::function<void(std::vector<Bytes>&)>& use) {
  const auto send = [=] {
    for (int peer = 0; peer < comm->size; ++peer) put(comm, peer, download(source, bytes));
  };
  return launch(name, comm, stream, send, [=] {
    std::vector<Bytes> parts;
    for (int peer = 0; peer < comm->size; ++peer) parts.push_back(get(comm, peer, bytes));
    use(parts);
  });
}

}  // namespace

extern "C" {

int stand_in_calls(const char* name) { return calls[name]; }
void stand_in_fail(const char* name, int status) { faults[name] = status; }

ncclResult_t ncclGetVersion(int* version) { return *version = NCCL_VERSION_CODE, ncclSuccess; }
const char* ncclGetErrorString(ncclResult_t) { return "injected"; }
const char* ncclGetLastError(ncclComm_t) { return ""; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  // At its end, after zeros, so that an id that is cut short or taken for text is of no use.
  std::memset(id->internal, 0, sizeof id->internal);
  std::string name = std::string(std::getenv("EMULATOR_FOLDER")) + "/ncclXXXXXX";
  expect(mkdtemp(name.data()) != nullptr, "a folder can be made");
  std::memcpy(id->internal + sizeof id->internal - 6, name.data() + name.size() - 6, 6);
  return enter(__func__);
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int size, ncclUniqueId id, int rank) {
  const std::string suffix(id.internal + sizeof id.internal - 6, 6);
  *comm = new ncclComm{std::getenv("EMULATOR_FOLDER") + ("/nccl" + suffix), size, rank,
                       current_context()};
  return enter(__func__);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t* error) {
  *error = enter(__func__);
  return ncclSuccess;
}
ncclResult_t ncclCommAbort(ncclComm_t) { return enter(__func__); }
ncclResult_t ncclCommDestroy(ncclComm_t) { return enter(__func__); }

ncclResult_t ncclGroupStart() { return ++depth, ncclSuccess; }
ncclResult_t ncclGroupEnd() {
  if (--depth == 0) {
    for (const auto& receive : std::exchange(later, {})) receive();
  }
  return enter(__func__);
}

ncclResult_t ncclSend(const void* source, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  const auto send = [=] { put(comm, peer, download(source, count * width(type))); };
  return launch(__func__, comm, stream, send, [] {});
}

ncclResult_t ncclRecv(void* target, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  const auto receive = [=] { upload(target, get(comm, peer, count * width(type))); };
  return launch(__func__, comm, stream, [] {}, receive);
}

ncclResult_t ncclBroadcast(const void* source, void* target, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  return gathering(__func__, comm, stream, source, count * width(type),
                   [=](auto& parts) { upload(target, parts[root]); });
}

ncclResult_t ncclAllGather(const void* source, void* target, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return gathering(__func__, comm, stream, source, count * width(type), [=](auto& parts) {
    Bytes whole;
    for (const Bytes& part : parts) whole += part;
    upload(target, whole);
  });
}

ncclResult_t ncclAllReduce(const void* source, void* target, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return gathering(__func__, comm, stream, source, count * width(type),
                   [=](auto& parts) { upload(target, fold(parts, type, op)); });
}

ncclResult_t ncclReduce(const void* source, void* target, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  return gathering(__func__, comm, stream, source, count * width(type), [=](auto& parts) {
    if (comm->rank == root) upload(target, fold(parts, type, op));
  });
}

ncclResult_t ncclReduceScatter(const void* source, void* target, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  const size_t bytes = count * width(type);
  return gathering(__func__, comm, stream, source, bytes * comm->size, [=](auto& parts) {
    upload(target, fold(parts, type, op).substr(comm->rank * bytes, bytes));
  });
}
}
