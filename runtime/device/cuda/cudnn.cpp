#include "runtime/device/cuda/cudnn.h"

#include <absl/functional/function_ref.h>

#include <map>
#include <memory>
#include <mutex>

#include "ir/dtype.h"
#include "support/lru_cache.h"
#include "support/os/cuda_libraries.h"
#include "weft/device.h"

namespace weft::cuda {
namespace {

constexpr size_t kMaxPrepared = 1024;
// Some algorithms write the patches after all, or their Fourier transforms.
constexpr size_t kMaxWorkspaceBytes = size_t{256} << 20;
constexpr int kMaxAlgorithms = 8;

struct Cudnn {
  WEFT_CUDNN_FUNCTIONS(WEFT_DECLARE_FUNCTION)
};

const Cudnn& api() {
  static const Cudnn functions = [] {
    const SharedLibrary library({"libcudnn.so.9"}, "Install cuDNN 9.", cuda_library_folders());
    Cudnn api;
    WEFT_CUDNN_FUNCTIONS(WEFT_BIND_FUNCTION)
    return api;
  }();
  return functions;
}

void check_cudnn(int status) {
  WEFT_CHECK(status == 0, "cuDNN failed: {}", api().error_text(status));
}

int type_of(ScalarType dtype) {
  switch (dtype) {
    case kFloat16: return kCudnnFloat16;
    case kBFloat16: return kCudnnBFloat16;
    case kFloat32: return kCudnnFloat32;
    default: return kCudnnFloat64;
  }
}

using Owned = std::unique_ptr<void, int (*)(Handle)>;

Owned made_by(int (*create)(Handle*), int (*destroy)(Handle)) {
  Handle made = nullptr;
  check_cudnn(create(&made));
  return {made, destroy};
}

std::vector<int> ints(const Dims& numbers) { return {numbers.begin(), numbers.end()}; }

Owned images(ScalarType dtype, const Dims& sizes) {
  Owned own = made_by(api().create_images, api().destroy_images);
  check_cudnn(api().set_images(own.get(), type_of(dtype), static_cast<int>(sizes.size()),
                               ints(sizes).data(), ints(Layout::contiguous(sizes).strides).data()));
  return own;
}

// The descriptions and the algorithm for calls that differ only in their addresses.
class Prepared {
 public:
  Prepared(const ConvCall& call, Handle library)
      : library_(library),
        x_(images(call.dtype, call.x)),
        y_(images(call.dtype, call.y)),
        w_(made_by(api().create_filters, api().destroy_filters)),
        windows_(made_by(api().create_windows, api().destroy_windows)) {
    const auto rank = static_cast<int>(call.w.size());
    check_cudnn(api().set_filters(w_.get(), type_of(call.dtype), kChannelsFirst, rank,
                                  ints(call.w).data()));
    check_cudnn(api().set_windows(windows_.get(), rank - 2, ints(call.padding).data(),
                                  ints(call.strides).data(), ints(call.dilations).data(),
                                  kUnflippedFilters, type_of(widened(call.dtype))));
    check_cudnn(api().set_groups(windows_.get(), static_cast<int>(call.groups)));
    const bool rounds =
        isReducedFloatingType(call.dtype) || (call.dtype == kFloat32 && call.allows_tf32);
    check_cudnn(api().set_arithmetic(windows_.get(), rounds ? kTensorCores : kNoTensorCores));
    if (call.op == Op::kLibraryConv) {
      choose({api().choose_forward, api().measure_forward, api().run_forward, x_.get(), w_.get(),
              y_.get()});
    } else if (call.op == Op::kLibraryConvInput) {
      choose(
          {api().choose_input, api().measure_input, api().run_input, w_.get(), y_.get(), x_.get()});
    } else {
      choose({api().choose_weight, api().measure_weight, api().run_weight, x_.get(), y_.get(),
              w_.get()});
    }
  }

  int64_t workspace_bytes() const { return static_cast<int64_t>(workspace_bytes_); }

  void run(const ConvCall& call, std::span<void* const> addresses, void* workspace,
           Handle stream) const {
    const size_t first = call.op == Op::kLibraryConvInput ? 1 : 0;
    const Literal one = make_literal(1, widened(call.dtype));
    const Literal zero;
    check_cudnn(api().set_stream(library_, stream));
    check_cudnn(direction_.run(library_, &one, direction_.first, addresses[first],
                               direction_.second, addresses[1 - first], windows_.get(), algorithm_,
                               workspace, workspace_bytes_, &zero, direction_.result,
                               addresses[2]));
  }

 private:
  struct Direction {
    decltype(Cudnn::choose_forward) choose;
    decltype(Cudnn::measure_forward) measure;
    decltype(Cudnn::run_forward) run;
    Handle first, second, result;
  };

  // They come fastest first, by the library's guess.
  void choose(const Direction& direction) {
    direction_ = direction;
    const auto ask = [&](auto function, auto... more) {
      return function(library_, direction.first, direction.second, windows_.get(), direction.result,
                      more...);
    };
    std::array<ConvChoice, kMaxAlgorithms> choices{};
    int found = 0;
    check_cudnn(ask(direction.choose, kMaxAlgorithms, &found, choices.data()));
    for (const ConvChoice& choice : std::span(choices).first(found)) {
      algorithm_ = choice.algorithm;
      if (choice.status == 0 && ask(direction.measure, algorithm_, &workspace_bytes_) == 0 &&
          workspace_bytes_ <= kMaxWorkspaceBytes)
        return;
    }
    WEFT_FAIL("cuDNN has no way to do a convolution. WEFT_CONVOLUTION=direct does without it.");
  }

  Handle library_;
  Owned x_, y_, w_, windows_;
  Direction direction_{};
  int algorithm_ = 0;
  size_t workspace_bytes_ = 0;
};

// A handle has one stream at a time, so threads take turns.
void with_prepared(const ConvCall& call, absl::FunctionRef<void(const Prepared&)> use) {
  static std::mutex mutex;
  static auto& libraries = *new std::map<int, Handle>;
  static auto& cache = *new LruCache<std::string, std::unique_ptr<Prepared>>(kMaxPrepared);
  std::vector<int64_t> key{static_cast<int64_t>(call.op), static_cast<int64_t>(call.dtype),
                           int64_t{call.allows_tf32}, call.index, call.groups};
  for (const Dims* numbers : {&call.x, &call.w, &call.padding, &call.strides, &call.dilations})
    key.insert(key.end(), numbers->begin(), numbers->end());
  const Context context(call.index);
  const std::scoped_lock lock(mutex);
  Handle& library = libraries[call.index];
  if (library == nullptr) check_cudnn(api().create(&library));
  std::unique_ptr<Prepared>& prepared =
      cache[{reinterpret_cast<const char*>(key.data()), key.size() * sizeof(int64_t)}];
  if (!prepared) prepared = std::make_unique<Prepared>(call, library);
  use(*prepared);
}

}  // namespace

bool has_cudnn() {
  static const bool has_it = [] {
    try {
      return is_available() && api().create != nullptr;
    } catch (const Error&) {
      return false;
    }
  }();
  return has_it;
}

int64_t conv_workspace_bytes(const ConvCall& call) {
  int64_t bytes = 0;
  with_prepared(call, [&](const Prepared& prepared) { bytes = prepared.workspace_bytes(); });
  return bytes;
}

void run_conv(const ConvCall& call, std::span<void* const> addresses, void* workspace,
              Handle stream) {
  with_prepared(
      call, [&](const Prepared& prepared) { prepared.run(call, addresses, workspace, stream); });
}

}  // namespace weft::cuda
