// Forking, exiting, and what else a host does to its process.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <atomic>
#include <cfenv>
#include <csignal>
#include <filesystem>
#include <thread>

#include "tests/embedding/host.h"

namespace weft {
namespace {

// Gives its exit status. One that hangs is ended.
int in_a_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(int{!work()});
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

int64_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(Fork, WorksInParentAndChildWithWorkPending) {
  set_num_threads(3);
  const Tensor x = ones({1 << 20});
  eval(x);
  x.mul_(2);
  const Tensor pending = (x + 1).sum();
  const auto work = [&] {
    return pending.item<int>() == 3 << 20 && run_distinct_program(77, 1 << 20);
  };
  EXPECT_EQ(in_a_child([&] { return work() && thread_count() == 3 && in_a_child(work) == 0; }), 0);
  EXPECT_TRUE(work());
}

TEST(Fork, WorksWhileOtherThreadsCompileAndRun) {
  set_num_threads(2);
  const Tensor weight = ones({4}, requires_grad());
  std::atomic<int64_t> number{1000};
  const auto work = [&](int64_t own) {
    const Tensor mine = ones({4}, requires_grad());
    (mine * weight.detach()).sum().backward();
    return run_distinct_program(own, 1 << 16) && mine.grad().sum().item<int>() == 4;
  };
  ASSERT_TRUE(work(0));
  const auto keep_busy = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(work(++number));
  };
  const std::jthread first(keep_busy);
  const std::jthread second(keep_busy);
  // The child asks for the very kernel that was being compiled.
  for (int round = 0; round < amount(20, 500); ++round)
    ASSERT_EQ(in_a_child([&] { return work(number) && work(number + 1); }), 0);
}

// It is made before anything that weft or LLVM makes on first use, and so dies after that would.
struct UsesWeftAtExit {
  Tensor tensor;
  ~UsesWeftAtExit() {
    try {
      if (!tensor.defined()) return;
      tensor.narrow(0, 0, 100).add_(1);
      if (tensor.sum().item<int>() == 2100 && run_distinct_program(4321, 1 << 20) &&
          tensor.view({20, 50}).matmul(ones({50, 40})).tan().isfinite().all().item<bool>())
        return;
    } catch (...) {
      _exit(2);
    }
    _exit(1);
  }
};
UsesWeftAtExit in_a_static_object;

TEST(Exit, TensorsInStaticAndThreadLocalObjectsStayUsable) {
  const auto work = [] {
    const auto start = [](UsesWeftAtExit& user) {
      user.tensor = ones({1000});
      eval(user.tensor);
      user.tensor.mul_(2);
    };
    start(in_a_static_object);
    std::thread([&] {
      static thread_local UsesWeftAtExit in_a_thread;
      start(in_a_thread);
    }).join();
  };
  EXPECT_IN_A_NEW_PROCESS(work);
}

TEST(Exit, WhileOtherThreadsCompile) {
  const auto work = [] {
    static std::atomic<int64_t> number{0};
    for (int k = 0; k < 2; ++k) {
      std::thread([] {
        while (run_distinct_program(++number, 1 << 16)) continue;
        _exit(1);
      }).detach();
    }
    while (number < 9) std::this_thread::yield();
  };
  // The host's first static object takes its time to die.
  static const bool slow = std::atexit([] { usleep(100000); }) == 0;
  for (int round = 0; slow && round < amount(2, 20); ++round) EXPECT_IN_A_NEW_PROCESS(work);
}

TEST(FloatMode, OfTheHostChangesNoResultAndIsLeftAlone) {
  const auto work = [] {
    set_num_threads(3);
    const Tensor x = tensor({1e-30F, 1.0F / 3}).expand({1 << 19, 2});
    const auto bits = [&] {
      const Tensor y = (x * 0x1p-33 + x / 0 * 0 * (x > 9)).contiguous();
      const Tensor z = (x * 0x1p-33 / 3).contiguous();
      eval({y, z});
      const auto* first = static_cast<const uint32_t*>(z.const_data_ptr());
      return std::vector(first, first + z.numel());
    };
    const unsigned usual = _mm_getcsr();
    const unsigned hosts = (usual | _MM_FLUSH_ZERO_ON | 0x40 | _MM_ROUND_TOWARD_ZERO) &
                           ~(_MM_MASK_DIV_ZERO | _MM_MASK_INVALID);
    _mm_setcsr(hosts);
    const std::vector<uint32_t> first = bits();
    EXPECT_EQ(_mm_getcsr() & ~_MM_EXCEPT_MASK, hosts & ~_MM_EXCEPT_MASK);
    _mm_setcsr(usual);
    EXPECT_NE(first[0], 0);
    EXPECT_TRUE(first == bits());
  };
  EXPECT_IN_A_NEW_PROCESS(work);
}

TEST(Signals, AreNeverTakenByAWorker) {
  const auto work = [] {
    set_num_threads(3);
    evaluated({1 << 20});
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
    kill(getpid(), SIGTERM);
    usleep(50000);
    EXPECT_EQ(sigwaitinfo(&wanted, nullptr), SIGTERM);
  };
  EXPECT_IN_A_NEW_PROCESS(work);
}

TEST(AnotherLlvm, LivesInTheSameProcess) {
  const auto work = [] {
    void* other = dlopen(WEFT_OTHER_LLVM, RTLD_NOW | RTLD_GLOBAL);
    ASSERT_NE(other, nullptr) << dlerror();
    const auto call = [&](const char* name) { reinterpret_cast<void (*)()>(dlsym(other, name))(); };
    call("LLVMInitializeX86TargetInfo");
    call("LLVMInitializeX86Target");
    EXPECT_TRUE(run_distinct_program(1));
    call("LLVMShutdown");
    EXPECT_TRUE(run_distinct_program(2));
  };
  EXPECT_IN_A_NEW_PROCESS(work);
}

}  // namespace
}  // namespace weft
