// The kernel fuzzer; docs/inspecting.md says how to run it.
//
// A worker process checks one seed after another, and tells its parent of each. If it crashes or
// hangs, the parent reports the seed that it was at, and starts another worker at the next.
#include <absl/base/config.h>
#include <fmt/ranges.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstring>
#include <unordered_set>

#include "ir/text/graph_text.h"
#include "passes/pipeline.h"
#include "tests/fuzz/kernels/targets.h"
#include "weft/runtime.h"

namespace weft::fuzz {
namespace {

// What docs/embedding.md promises to be enough.
constexpr rlim_t kStackBytes = 256 << 10;
constexpr int64_t kKernelsPerReport = 5000;

struct Options {
  std::string target = "host";
  uint64_t seed = 0;
  int64_t kernels = 1000;
  int64_t most_failures = 20;
  int seconds = 60;
  bool shows = false;
};

// Each seed's message is its count of kernels, or this, and then their hashes.
constexpr uint64_t kFailed = UINT64_MAX;

[[noreturn]] void work(const Options& options, uint64_t first_seed, FILE* parent) {
#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && !defined(ABSL_HAVE_THREAD_SANITIZER)
  const rlimit stack{kStackBytes, kStackBytes};
  // NVRTC recurses as deeply as a C++ compiler does.
  if (options.target != "nvrtc") setrlimit(RLIMIT_STACK, &stack);
#endif
  for (uint64_t seed = first_seed;; ++seed) {
    // It counts processor time, so a busy machine causes no failure.
    const itimerval limit{.it_value = {.tv_sec = options.seconds}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    std::vector<uint64_t> message;
    try {
      message = check_case(random_case(seed), seed);
      message.insert(message.begin(), message.size());
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
      message = {kFailed};
    }
    if (std::fwrite(message.data(), sizeof(uint64_t), message.size(), parent) != message.size() ||
        std::fflush(parent) != 0)
      _exit(0);
  }
}

class Worker {
 public:
  Worker(const Options& options, uint64_t first_seed) {
    std::array<int, 2> ends{};
    WEFT_CHECK(pipe(ends.data()) == 0, "cannot make a pipe: {}", std::strerror(errno));
    std::fflush(stdout);
    process_ = fork();
    WEFT_CHECK(process_ >= 0, "cannot start a worker: {}", std::strerror(errno));
    close(ends[process_ == 0 ? 0 : 1]);
    if (process_ == 0) work(options, first_seed, fdopen(ends[1], "w"));
    messages_ = fdopen(ends[0], "r");
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
    std::fclose(messages_);
  }

  // The kernels of the next seed. Throws `Error` if that failed.
  std::vector<uint64_t> next() {
    const uint64_t count = read();
    WEFT_CHECK(count != kFailed, "the error above");
    std::vector<uint64_t> hashes(count);
    for (uint64_t& hash : hashes) hash = read();
    return hashes;
  }

 private:
  uint64_t read() {
    if (uint64_t word = 0; std::fread(&word, sizeof word, 1, messages_) == 1) return word;
    siginfo_t end{};
    waitid(P_PID, process_, &end, WEXITED | WNOWAIT);
    WEFT_CHECK(end.si_code != CLD_EXITED, "an exit with status {}", end.si_status);
    WEFT_CHECK(end.si_status != SIGPROF, "a hang");
    WEFT_FAIL("a crash ({})", strsignal(end.si_status));
  }

  pid_t process_;
  FILE* messages_;
};

int fuzz(const Options& options) {
  std::unordered_set<uint64_t> distinct;
  int64_t kernels = 0;
  int64_t failures = 0;
  uint64_t seed = options.seed;
  const char* checked =
      runs_code() ? "compiled, run and compared in both tiers" : "compiled in both tiers";
  if (options.target == "nvrtc") checked = "compiled";
  const auto report = [&] {
    fmt::print("{}: seeds {} to {}: {} failed; the rest had {} kernels, {} distinct, each {}\n",
               options.target, options.seed, seed - 1, failures, kernels, distinct.size(), checked);
    std::fflush(stdout);
  };
  std::optional<Worker> worker;
  for (int64_t reported = 0;
       std::ssize(distinct) < options.kernels && failures < options.most_failures; ++seed) {
    if (std::ssize(distinct) >= reported + kKernelsPerReport) {
      report();
      reported += kKernelsPerReport;
    }
    if (!worker) worker.emplace(options, seed);
    try {
      const std::vector<uint64_t> hashes = worker->next();
      kernels += std::ssize(hashes);
      distinct.insert(hashes.begin(), hashes.end());
    } catch (const Error& error) {
      fmt::print("FAILED with {}; see --target {} --seed {} --show\n", error.what(), options.target,
                 seed);
      ++failures;
      worker.reset();
    }
  }
  report();
  return failures == 0 ? 0 : 1;
}

// In this process, for a debugger.
int show(uint64_t seed) {
  const Case example = random_case(seed);
  fmt::print("{}", example.graph);
  std::fflush(stdout);
  check_case(example, seed);
  return 0;
}

}  // namespace
}  // namespace weft::fuzz

int main(int argc, char** argv) try {
  using namespace weft::fuzz;
  Options options;
  CLI::App app("Compiles random kernels, and compares their results with the interpreter's.");
  app.option_defaults()->always_capture_default();
  app.add_option("--target", options.target, "What to compile for")
      ->check(CLI::IsMember(target_names()));
  app.add_option("--seed", options.seed, "The first seed");
  app.add_option("--kernels", options.kernels, "Stop once so many distinct kernels have passed")
      ->check(CLI::PositiveNumber);
  app.add_option("--failures", options.most_failures, "Stop once so many seeds have failed")
      ->check(CLI::PositiveNumber);
  app.add_option("--seconds", options.seconds, "The processor time after which a seed has hung")
      ->check(CLI::PositiveNumber);
  app.add_flag("--show", options.shows, "Print the first seed's graph, and check only that");
  CLI11_PARSE(app, argc, argv);

  setenv("WEFT_CACHE_DIR", "none", 1);
  unsetenv("WEFT_OPTIMIZE");
  weft::set_num_threads(1);
  weft::set_verify_passes(true);
  choose_target(options.target);
  return options.shows ? show(options.seed) : fuzz(options);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
