#include "surefoot/backend/cpu/jit/compiler.h"

#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <thread>

#include "surefoot/backend/cpu/jit/files.h"
#include "surefoot/core/host.h"
#include "surefoot/core/system.h"
#include "surefoot/core/text.h"

namespace surefoot::cpu::jit {
namespace {

constexpr std::chrono::seconds kTimeLimit(120);

std::vector<std::string> split(std::string_view list, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < list.size();) {
    const size_t end = std::min(list.find(separator, start), list.size());
    if (end > start) parts.emplace_back(list.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::optional<std::string> locate(const std::string& program) {
  std::vector<std::string> places{program};
  if (program.find('/') == std::string::npos) {
    places = split(environment("PATH").value_or(""), ':');
    for (std::string& place : places) place += "/" + program;
  }
  std::error_code error;
  for (const std::string& place : places) {
    if (std::filesystem::is_regular_file(place, error) && access(place.c_str(), X_OK) == 0)
      return std::filesystem::absolute(place, error);
  }
  return std::nullopt;
}

std::vector<char*> pointers(std::vector<std::string>& strings) {
  std::vector<char*> list;
  list.reserve(strings.size() + 1);
  for (std::string& string : strings) list.push_back(string.data());
  list.push_back(nullptr);
  return list;
}

/// Mapping a truncated library would end the process. A linker puts the section table last.
bool is_whole_library(const std::string& code) {
  Elf64_Ehdr header;
  if (code.size() < sizeof(header) || !code.starts_with(ELFMAG)) return false;
  std::memcpy(&header, code.data(), sizeof(header));
  return header.e_shnum > 0 && header.e_shoff <= code.size() &&
         size_t{header.e_shnum} * header.e_shentsize <= code.size() - header.e_shoff;
}

/// A compiler's process group and its folder, neither of which outlives this object or `exit`.
class Run {
 public:
  explicit Run(const std::string& parent) {
    const std::scoped_lock lock(all().mutex);
    if (all().exiting) return;
    std::string name = parent + "/work-XXXXXX";
    if (!parent.empty() && mkdtemp(name.data()) != nullptr) folder_ = name;
    all().runs.push_back(this);
  }
  ~Run() {
    const std::scoped_lock lock(all().mutex);
    std::erase(all().runs, this);
    end();
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  const std::string& folder() const { return folder_; }

  /// Returns 0 or an error number.
  int start(std::vector<std::string> command, std::vector<std::string> variables,
            const std::string& log) {
    const std::vector<char*> arguments = pointers(command);
    const std::vector<char*> settings = pointers(variables);
    const std::scoped_lock lock(all().mutex);
    if (all().exiting) return ECANCELED;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, 1, log.c_str(), O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&files, 1, 2);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    pid_t process = 0;
    const int error =
        posix_spawn(&process, arguments[0], &files, &attributes, arguments.data(), settings.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error == 0) process_ = process;
    return error;
  }

  /// Nothing while it runs, and then whether it succeeded, as far as can be told: the program may
  /// have collected the status itself, or ignore its children.
  std::optional<bool> poll() {
    const std::scoped_lock lock(all().mutex);
    if (process_ == 0) return false;
    int status = 0;
    if (waitpid(process_, &status, WNOHANG) == 0) return std::nullopt;
    process_ = 0;
    return status == 0;
  }

 private:
  struct All {
    std::mutex mutex;
    std::vector<Run*> runs;
    bool exiting = false;
  };

  static All& all() {
    static All* const instance = [] {
      // The runs are the parent's, and the lock may be held by a thread that the child lacks.
      pthread_atfork(nullptr, nullptr, [] { new (&all()) All; });
      static_cast<void>(std::atexit([] {
        const std::scoped_lock lock(all().mutex);
        all().exiting = true;
        for (Run* run : all().runs) run->end();
      }));
      return new All;
    }();
    return *instance;
  }

  void end() {
    if (process_ != 0 && waitpid(process_, nullptr, WNOHANG) == 0) {
      kill(-process_, SIGKILL);
      waitpid(process_, nullptr, 0);
    }
    process_ = 0;
    std::error_code ignored;
    if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
  }

  std::string folder_;
  pid_t process_ = 0;
};

}  // namespace

std::optional<Compiler> Compiler::find() {
  Compiler compiler;
  const auto chosen = environment("CXX");
  for (const std::string& candidate :
       chosen ? std::vector{std::string(*chosen)} : split("c++ g++ clang++", ' ')) {
    // `CXX` is a path, which may hold spaces, or a command such as "ccache g++".
    std::vector words = locate(candidate) ? std::vector{candidate} : split(candidate, ' ');
    const auto program = words.empty() ? std::nullopt : locate(words[0]);
    if (!program) continue;
    words[0] = *program;
    compiler.command_ = std::move(words);
    break;
  }
  if (compiler.command_.empty()) return std::nullopt;

  for (const std::string& word : compiler.command_) {
    struct stat status{};
    stat(locate(word).value_or("").c_str(), &status);
    compiler.identity_ += text(word, " ", status.st_size, " ", status.st_mtime, "\n");
  }
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view setting = *variable;
    if (!setting.starts_with("TMPDIR=") && !setting.starts_with("LD_PRELOAD="))
      compiler.environment_.emplace_back(setting);
  }
  compiler.temporary_ = environment("TMPDIR").value_or("/tmp");
  return compiler;
}

Outcome Compiler::compile(const std::string& source, const std::vector<std::string>& flags,
                          const std::string& preferred) const {
  std::optional<Run> run;
  std::string input;
  for (const std::string& parent : {preferred, temporary_}) {
    run.emplace(parent);
    input = run->folder() + "/source.cpp";
    if (!run->folder().empty() && write_file(input, source)) break;
    run.reset();
  }
  if (!run) return {{}, text("no file can be written under ", temporary_)};
  const std::string output = run->folder() + "/library.so";
  const std::string log = run->folder() + "/log";

  std::vector<std::string> command = command_;
  command.insert(command.end(), flags.begin(), flags.end());
  command.insert(command.end(), {"-pipe", "-shared", "-fPIC", input, "-o", output});
  std::vector<std::string> variables = environment_;
  variables.push_back("TMPDIR=" + run->folder());
  if (const int error = run->start(std::move(command), std::move(variables), log))
    return {{}, text(path(), " cannot be run: ", std::generic_category().message(error))};

  const auto deadline = std::chrono::steady_clock::now() + kTimeLimit;
  std::optional<bool> succeeded;
  while (!(succeeded = run->poll())) {
    if (std::chrono::steady_clock::now() > deadline)
      return {{}, text(path(), " was stopped after ", kTimeLimit.count(), " seconds")};
    std::this_thread::sleep_for(std::chrono::milliseconds(4));
    poll_interrupt();
  }
  Outcome outcome{*succeeded ? read_file(output) : std::nullopt, read_file(log).value_or("")};
  if (outcome.code && !is_whole_library(*outcome.code)) outcome.code.reset();
  if (!outcome.code && outcome.diagnostics.empty())
    outcome.diagnostics = text(path(), " made no library, and did not say why");
  return outcome;
}

}  // namespace surefoot::cpu::jit
