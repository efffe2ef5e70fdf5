// Compiles a kernel for the host, with a check of each access, and keeps its source for the tests
// that give it to the real NVRTC.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "machine.h"

namespace emulator {
namespace {

struct Program {
  std::string source;
  std::string log;
  std::string image;
};

std::string take_file(const std::string& path) {
  std::string bytes;
  if (FILE* file = std::fopen(path.c_str(), "rb")) {
    char buffer[4096];
    while (const size_t count = std::fread(buffer, 1, sizeof buffer, file))
      bytes.append(buffer, count);
    std::fclose(file);
  }
  unlink(path.c_str());
  return bytes;
}

std::string entry_points(const std::string& source) {
  const std::string mark = "extern \"C\" __global__ void ";
  std::string lines = "\n// Entry points.\n";
  for (size_t at = 0; (at = source.find(mark, at)) != std::string::npos;) {
    at += mark.size();
    if (source.compare(at, 8, "__launch") == 0) at = source.find(") ", at) + 2;
    lines += "ENTRY_POINT(" + source.substr(at, source.find('(', at) - at) + ")\n";
  }
  return lines;
}

}  // namespace

/// No real release has this number, so no real cache entry is ever mistaken for one of these.
EXPORT int nvrtcVersion(int* major, int* minor) {
  *major = setting("EMULATED_NVRTC", 13);
  *minor = 99;
  return 0;
}
EXPORT const char* nvrtcGetErrorString(int) { return "NVRTC_ERROR_EMULATED"; }
EXPORT int nvrtcGetNumSupportedArchs(int* count) {
  *count = 2;
  return 0;
}
EXPORT int nvrtcGetSupportedArchs(int* architectures) {
  architectures[0] = 80;
  architectures[1] = 90;
  return 0;
}

EXPORT int nvrtcCreateProgram(Program** program, const char* source, const char*, int,
                              const char* const*, const char* const*) {
  *program = new Program{source};
  return 0;
}
EXPORT int nvrtcDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

EXPORT int nvrtcCompileProgram(Program* program, int, const char* const*) {
  if (const int fault = enter(__func__)) return fault;
  std::string path = std::string(std::getenv("EMULATOR_FOLDER")) + "/XXXXXX.cu";
  FILE* file = fdopen(mkstemps(path.data(), 3), "w");
  std::fputs((program->source + entry_points(program->source)).c_str(), file);
  std::fclose(file);
  const std::string object = path + ".so";
  const std::string log = path + ".log";
  // clang-format off
  const std::vector<const char*> command{
      "g++", "-std=c++17", "-w", "-O0", "-pipe", "-fPIC", "-shared", "-nostdlib", "-fno-gnu-unique",
      "-ffp-contract=off", "-fno-exceptions", "-fno-asynchronous-unwind-tables",
      "-fsanitize=kernel-address,alignment,bounds", "-fsanitize-undefined-trap-on-error",
      "--param=asan-instrumentation-with-call-threshold=0", "--param=asan-stack=0",
      "--param=asan-globals=0", "-include", DIALECT_HEADER, "-x", "c++", path.c_str(),
      "-o", object.c_str(), nullptr};
  // clang-format on
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 2, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  int status = 0;
  expect(posix_spawnp(&child, "g++", &actions, nullptr, const_cast<char**>(command.data()),
                      environ) == 0,
         "g++ starts");
  posix_spawn_file_actions_destroy(&actions);
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  program->log = take_file(log);
  const std::string code = take_file(object);
  const size_t bytes = code.size();
  program->image = std::string(reinterpret_cast<const char*>(&bytes), sizeof bytes) + code;
  if (status != 0) unlink(path.c_str());
  return status == 0 ? 0 : 6;
}

EXPORT int nvrtcGetProgramLogSize(Program* program, size_t* bytes) {
  *bytes = program->log.size() + 1;
  return 0;
}
EXPORT int nvrtcGetProgramLog(Program* program, char* log) {
  std::memcpy(log, program->log.c_str(), program->log.size() + 1);
  return 0;
}
EXPORT int nvrtcGetCUBINSize(Program* program, size_t* bytes) {
  *bytes = program->image.size();
  return 0;
}
EXPORT int nvrtcGetCUBIN(Program* program, char* image) {
  program->image.copy(image, program->image.size());
  return 0;
}
EXPORT int nvrtcGetPTXSize(Program*, size_t*) { die("PTX is only for a GPU that NVRTC lacks"); }
EXPORT int nvrtcGetPTX(Program*, char*) { die("PTX is only for a GPU that NVRTC lacks"); }

}  // namespace emulator
