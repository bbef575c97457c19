// Joining the job, making groups, and leaving.
#include <unistd.h>

#include <sched.h>
#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "frontend/distributed/group.h"
#include "runtime/trace/evaluate.h"
#include "support/check.h"
#include "support/environment.h"
#include "support/os/usable_cores.h"
#include "weft/runtime.h"

namespace weft::distributed {
namespace {

constexpr double kUsualTimeout = 1800;

struct Job {
  std::string backend;
  std::optional<int> gpu;
  int64_t local_rank = 0;
  std::vector<std::shared_ptr<GroupImpl>> groups;  // The whole job's is first.
};

Job* job = nullptr;
// The process that started MPI, if weft did. Its forked children must leave that alone.
pid_t starter = 0;

Job& the_job(const char* op) {
  WEFT_CHECK_AS(ValueError, job != nullptr, "{}: call init_process_group() first", op);
  return *job;
}

double number_in(const char* variable, double otherwise) {
  const std::string_view text = environment_variable(variable);
  double number = otherwise;
  const bool is_number = std::from_chars(text.begin(), text.end(), number).ptr == text.end();
  WEFT_CHECK_AS(BadSetting, is_number && number > 0, "{}: '{}' is not a positive number", variable,
                text);
  return number;
}

bool has_launcher() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"},
                             [](const char* name) { return !environment_variable(name).empty(); });
}

// Another launcher's processes would each train alone, and never know.
void check_is_alone() {
  for (const char* variable : {"WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    WEFT_CHECK(number_in(variable, 1) == 1,
               "init_process_group: {} is {}, but MPI did not start this process. Use mpirun, or "
               "srun --mpi=pmix.",
               variable, environment_variable(variable));
  }
}

void meet(GroupImpl& group, const char* op, const std::string& text) {
  if (group.size() > 1) wait_for(*group.start(op, text, {}));
}

template <typename T>
std::vector<T> gathered(const mpi::Communicator& ranks, const T& own) {
  std::vector<T> all(ranks.size(), own);
  const auto over = [](const void* data) {
    return BufferRef::make(const_cast<void*>(data), nullptr);
  };
  const std::unique_ptr<InFlight> work =
      ranks.start({Transfer::Kind::kAllGather, over(&own), over(all.data()), sizeof own});
  while (!work->is_done()) sched_yield();
  return all;
}

// Ranks that may run on the same cores divide them, unless the program has chosen a count.
int64_t share_the_host(const mpi::Communicator& world) {
  mpi::Communicator host = world.on_this_host();
  const int first = first_usable_core();
  const auto sharers = static_cast<int>(std::ranges::count(gathered(host, first), first));
  if (environment_variable("WEFT_NUM_THREADS").empty() && get_num_threads() == usable_cores())
    set_num_threads(std::max(
        1, std::min(usable_cores() / sharers, cpu_quota("/").value_or(INT_MAX) / host.size())));
  const int place = host.rank();
  host.free();
  return place;
}

void connect(GroupImpl& group, const mpi::Communicator& members, std::optional<int> gpu) {
  group.control = members;
  group.data = members.duplicate();
  if (!gpu || group.size() == 1) return;
  const nccl::UniqueId id =
      gathered(members, group.rank == 0 ? nccl::new_id() : nccl::UniqueId{})[0];
  group.gpus.emplace(id, group.rank, group.size(), *gpu);
}

// MPI waits for every rank before it ends. A process that fails just goes, and the launcher then
// ends the job.
void leave_at_exit(int status, void* /*argument*/) {
  if (status != 0 || getpid() != starter) return;
  try {
    set_evaluation_wrapper([](absl::FunctionRef<void()> run) { run(); });
    if (job != nullptr) destroy_process_group();
    under_the_lock([] {
      int has_ended = 0;
      mpi::check(mpi::library().has_ended(&has_ended));
      if (has_ended == 0) mpi::check(mpi::library().end());
    });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft: %s\n", error.what());
    std::fflush(nullptr);
    _exit(EXIT_FAILURE);
  }
}

// Gives whether a thread of weft's may call it.
bool start_mpi() {
  const mpi::Library& api = mpi::library();
  int level = 0;
  int is_started = 0;
  mpi::check(api.is_started(&is_started));
  if (is_started == 0) {
    mpi::check(api.start(nullptr, nullptr, mpi::kOneThreadAtATime, &level));
    starter = getpid();
    on_exit(leave_at_exit, nullptr);
  }
  mpi::check(api.thread_level(&level));
  return level >= (starter != 0 ? mpi::kOneThreadAtATime : mpi::kAnyThreads);
}

// One that the program has not chosen is the one whose number is the rank's on its host.
int choose_gpu(const InitOptions& options, int64_t local_rank) {
  const int64_t chosen = options.device ? options.device->index() : -1;
  if (chosen >= 0) {
    cuda::set_device(chosen);
  } else if (cuda::current_device() == 0) {
    cuda::set_device(local_rank % static_cast<int64_t>(cuda::device_count()));
  }
  return cuda::current_device();
}

}  // namespace

bool is_mpi_available() try {
  mpi::library();
  return true;
} catch (const Error&) {
  return false;
}

bool is_nccl_available() try {
  nccl::require_library();
  return true;
} catch (const Error&) {
  return false;
}

void init_process_group(const std::string& backend, const InitOptions& options) {
  WEFT_CHECK_AS(ValueError, job == nullptr, "init_process_group: it has been called already");
  WEFT_CHECK_AS(ValueError, backend == "mpi" || backend == "nccl",
                R"(init_process_group: the backend is "{}"; it must be "mpi" or "nccl")", backend);
  if (backend == "nccl") nccl::require_library();
  const std::chrono::duration<double> timeout(
      options.timeout ? options.timeout->count() : number_in("WEFT_TIMEOUT", kUsualTimeout));
  auto made = std::make_unique<Job>(Job{backend});
  GroupImpl& world = *made->groups.emplace_back(std::make_shared<GroupImpl>());
  std::optional<mpi::Communicator> members;
  bool has_thread = false;
  if (options.communicator != nullptr || has_launcher()) {
    as_in_an_evaluation([&] {
      has_thread = start_mpi();
      mpi::Handle own = nullptr;
      mpi::check(mpi::library().duplicate(
          options.communicator != nullptr ? options.communicator : mpi::library().world, &own));
      made->local_rank = share_the_host(members.emplace(own));
    });
  } else {
    check_is_alone();
  }
  world.rank = members ? members->rank() : 0;
  world.ranks.resize(members ? members->size() : 1);
  std::iota(world.ranks.begin(), world.ranks.end(), 0);
  if (backend == "nccl") made->gpu = choose_gpu(options, made->local_rank);
  if (members) connect(world, *members, made->gpu);
  start_progress(has_thread, timeout, world.rank);
  job = made.release();
}

bool is_initialized() { return job != nullptr; }

void destroy_process_group() {
  the_job("destroy_process_group");
  const std::unique_ptr<Job> ended(std::exchange(job, nullptr));
  for (const std::shared_ptr<GroupImpl>& group : ended->groups) group->is_destroyed = true;
  if (has_timed_out()) return;
  finish_progress();
  meet(*ended->groups[0], "destroy_process_group", "its end");
  under_the_lock([&] {
    for (const std::shared_ptr<GroupImpl>& group : ended->groups) {
      if (group->gpus) group->gpus->free();
      if (group->data) group->data->free();
      if (group->control) group->control->free();
    }
  });
}

Group new_group(std::vector<int64_t> ranks) {
  Job& all = the_job("new_group");
  GroupImpl& world = *all.groups[0];
  std::ranges::sort(ranks);
  WEFT_CHECK_AS(ValueError,
                !ranks.empty() && ranks.front() >= 0 && ranks.back() < world.size() &&
                    std::ranges::adjacent_find(ranks) == ranks.end(),
                "new_group: {} are not distinct ranks of a job of {}", IntArrayRef(ranks),
                world.size());
  meet(world, "new_group", fmt::format("new_group of {}", IntArrayRef(ranks)));
  const auto group = std::make_shared<GroupImpl>();
  group->ranks = std::move(ranks);
  const bool is_member = std::ranges::binary_search(group->ranks, world.rank);
  if (is_member) group->rank = group->place_of("new_group", world.rank);
  if (world.control) {
    under_the_lock([&] {
      if (const auto members =
              world.control->split(is_member ? std::optional(group->rank) : std::nullopt))
        connect(*group, *members, all.gpu);
    });
  }
  all.groups.push_back(group);
  return Group(group);
}

GroupImpl& impl_of(const char* op, const Group& group) {
  GroupImpl& impl = group.impl() != nullptr ? *group.impl() : *the_job(op).groups[0];
  WEFT_CHECK_AS(ValueError, !impl.is_destroyed, "{}: the group has been destroyed", op);
  return impl;
}

std::string get_backend() { return the_job("get_backend").backend; }
int64_t get_rank(const Group& group) { return impl_of("get_rank", group).rank; }
int64_t get_local_rank() { return the_job("get_local_rank").local_rank; }

int64_t get_world_size(const Group& group) {
  const GroupImpl& impl = impl_of("get_world_size", group);
  return impl.rank < 0 ? -1 : impl.size();
}

std::vector<int64_t> get_process_group_ranks(const Group& group) {
  return impl_of("get_process_group_ranks", group).ranks;
}

}  // namespace weft::distributed
