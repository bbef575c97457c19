// weft/exported.h: running a program that was compiled ahead of time.
#include <cstring>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>

#include "runtime/device/executable.h"
#include "runtime/device/exported_data.h"
#include "runtime/device/out_of_memory.h"
#include "support/os/file.h"
#include "support/os/float_mode.h"
#include "weft/exported.h"
#include "weft/runtime.h"

namespace weft {
namespace {

// Each takes a few kilobytes. Past this many they are made anew.
constexpr size_t kMaxShapes = 1 << 14;

// A safetensors file, mapped so that writes stay in the process.
class Weights {
 public:
  Weights(const std::filesystem::path& path, const Manifest& manifest) try : file_(path) {
    uint64_t length = 0;
    file_.read(0, &length, sizeof length);
    WEFT_CHECK(length <= file_.size() - sizeof length, "it is not a safetensors file");
    memory_ = file_.map();
    const char* header = memory_.get() + sizeof length;
    const auto entries = nlohmann::json::parse(header, header + length);
    for (const auto& [name, bytes] : manifest.state) {
      WEFT_CHECK(entries.contains(name), "it lacks {}", io::in_quotes(name));
      const auto [first, end] = entries[name].at("data_offsets").get<std::array<int64_t, 2>>();
      WEFT_CHECK(first >= 0 && first <= file_.size() && end == first + bytes,
                 "{} is not of the size that the program needs", io::in_quotes(name));
      const auto offset = static_cast<int64_t>(sizeof length + length) + first;
      file_.check_has(offset, bytes);
      addresses.push_back(memory_.get() + offset);
    }
  } catch (const std::exception& error) {
    WEFT_FAIL("{}: {}", io::in_quotes(path.native(), 4096), error.what());
  }

  void save(const std::filesystem::path& path) const {
    io::OutputFile copy(path);
    copy.append({memory_.get(), static_cast<size_t>(file_.size())});
    copy.commit();
  }

  std::vector<void*> addresses;

 private:
  io::InputFile file_;
  std::shared_ptr<char> memory_;
};

// All that depends on the inputs' shapes.
struct Prepared {
  Prepared(const Executable& chosen, const Manifest& manifest, std::vector<int64_t> values)
      : executable(chosen),
        symbols(std::move(values)),
        frame{{symbols, get_num_threads()}, chosen.program()} {
    const auto sizes = chosen.allocation_bytes(symbols);
    for (size_t id = 0; id < sizes.size(); ++id) {
      const BufferDef& buffer = chosen.program().buffers[id];
      offsets.push_back(bytes);
      if (!buffer.input && !buffer.is_private) bytes += round_up(sizes[id], kCacheLine);
    }
    frame.buffers.resize(sizes.size());
    scratch_offset = bytes;
    bytes += chosen.scratch_bytes(frame);
    for (const Manifest::Output& output : manifest.outputs) {
      output_sizes.emplace_back();
      for (const Polynomial& size : output.sizes)
        output_sizes.back().push_back(size.evaluate(symbols));
    }
  }
  Prepared(const Prepared&) = delete;

  const Executable& executable;
  std::vector<int64_t> symbols;
  Frame frame;
  // In the model's one block of working memory.
  std::vector<int64_t> offsets;
  int64_t scratch_offset = 0, bytes = 0;
  std::vector<std::vector<int64_t>> output_sizes;
};

class ExportedModel {
 public:
  ExportedModel(ExportedData data, void* const* functions, const char* weights)
      : manifest_(std::move(data.manifest)),
        weights_(weights, manifest_),
        symbols_(manifest_.interface.symbols.size()) {
    const Functions linked = linked_functions(functions);
    for (ScheduledProgram& variant : data.variants)
      variants_.emplace_back(std::move(variant), linked, kCPU);
    for (ScheduledProgram& derivation : data.derivations)
      derivations_.emplace_back(std::move(derivation), linked, kCPU);
    inputs_.resize(manifest_.interface.inputs.size());
    inputs_.insert(inputs_.end(), weights_.addresses.begin(), weights_.addresses.end());
    inputs_.resize(inputs_.size() + derivations_.size());
  }

  void run(std::span<const weft_array> inputs, std::span<weft_array> outputs) {
    bind(inputs);
    WEFT_CHECK(outputs.size() == manifest_.outputs.size(),
               "the program gives {} outputs, but there is room for {}", manifest_.outputs.size(),
               outputs.size());
    Prepared& prepared = prepare();
    Frame& frame = prepared.frame;
    const ScheduledProgram& program = frame.program;
    char* memory = static_cast<char*>(memory_->data());
    for (size_t id = 0; id < frame.buffers.size(); ++id) {
      const int owner = program.buffers[id].allocation.value_or(id);
      const std::optional<int> input = program.buffers[owner].input;
      frame.buffers[id] = input ? inputs_[*input] : memory + prepared.offsets[owner];
    }
    frame.scratch = memory + prepared.scratch_offset;
    const StandardFloatMode float_mode;
    prepared.executable.launch(frame);
    const auto output = [&](size_t k) { return frame.buffers[program.outputs[k]]; };
    for (const DataCheck& check : program.checks) {
      const int64_t found = *static_cast<const int64_t*>(output(check.output));
      WEFT_CHECK(found == kNothingFound, "{}",
                 Complaint{check.message.c_str()}.about(found, check.limit));
    }
    for (size_t k = 0; k < outputs.size(); ++k) {
      const std::vector<int64_t>& sizes = prepared.output_sizes[k];
      outputs[k] = {static_cast<weft_dtype>(manifest_.outputs[k].dtype), sizes.size(), sizes.data(),
                    output(k)};
    }
    for (size_t k = 0; k < manifest_.written.size(); ++k) {
      const size_t place = manifest_.written[k];
      std::memcpy(weights_.addresses[place], output(outputs.size() + k),
                  manifest_.state[place].bytes);
    }
  }

  const Weights& weights() const { return weights_; }

 private:
  // An input may be an output of the run before, which this run would overwrite.
  void bind(std::span<const weft_array> inputs) {
    manifest_.interface.check_count(inputs.size());
    std::ranges::fill(symbols_, Interface::kUnbound);
    bool reads_last_outputs = false;
    for (size_t k = 0; k < inputs.size(); ++k) {
      const std::span sizes(inputs[k].sizes, inputs[k].rank);
      manifest_.interface.bind(k, static_cast<ScalarType>(inputs[k].dtype), sizes, symbols_);
      WEFT_CHECK(inputs[k].data != nullptr || std::ranges::count(sizes, 0) != 0,
                 "the input {} has no data", manifest_.interface.inputs[k].name);
      inputs_[k] = const_cast<void*>(inputs[k].data);
      reads_last_outputs |= memory_ && reinterpret_cast<uintptr_t>(inputs_[k]) -
                                               reinterpret_cast<uintptr_t>(memory_->data()) <
                                           static_cast<uintptr_t>(memory_->bytes());
    }
    if (reads_last_outputs) std::swap(memory_, spare_memory_);
  }

  Prepared& prepare() {
    auto found = shapes_.find(symbols_);
    if (found == shapes_.end()) {
      const auto variant = std::ranges::find_if(variants_, [&](const Executable& each) {
        return each.program().symbols->admit(symbols_);
      });
      WEFT_CHECK(variant != variants_.end(), "the program was not compiled for the sizes [{}]",
                 fmt::join(symbols_, ", "));
      derive_inputs_of(variant->program());
      if (shapes_.size() == kMaxShapes) shapes_.clear();
      found = shapes_.try_emplace(symbols_, *variant, manifest_, symbols_).first;
    }
    if (!memory_ || memory_->bytes() < found->second.bytes) {
      memory_ = {};
      memory_ = BufferRef::make(std::max(found->second.bytes, kCacheLine));
    }
    return found->second;
  }

  void derive_inputs_of(const ScheduledProgram& program) {
    const StandardFloatMode float_mode;
    const size_t first = inputs_.size() - derivations_.size();
    for (const BufferDef& buffer : program.buffers) {
      const size_t place = buffer.input.value_or(0);
      if (!buffer.input || place < first || inputs_[place] != nullptr) continue;
      const Executable& derivation = derivations_[place - first];
      const int source = derivation.program().buffers[0].input.value();
      std::vector<BufferRef> given(source + 1);
      given.back() = BufferRef::make(inputs_[source], nullptr);
      inputs_[place] = derived_.emplace_back(derivation.run({given})[0])->data();
    }
  }

  Manifest manifest_;
  Weights weights_;
  std::deque<Executable> variants_, derivations_;
  std::vector<BufferRef> derived_;
  std::vector<int64_t> symbols_;
  std::vector<void*> inputs_;
  std::map<std::vector<int64_t>, Prepared> shapes_;
  BufferRef memory_, spare_memory_;
};

// A plain array, since a thread's objects are never destroyed.
constinit thread_local std::array<char, 2048> last_error{};

weft_status attempt(weft_status failure, absl::FunctionRef<void()> work) noexcept {
  try {
    work();
    return WEFT_OK;
  } catch (const std::exception& error) {
    std::strncpy(last_error.data(), error.what(), last_error.size() - 1);
    const bool lacks_memory = dynamic_cast<const OutOfMemory*>(&error) != nullptr ||
                              dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    return lacks_memory ? WEFT_NO_MEMORY : failure;
  }
}

}  // namespace
}  // namespace weft

using weft::attempt;

weft_status weft_open(const weft_program* program, const char* weights_path, weft_model** model) {
  *model = nullptr;
  const auto* table = reinterpret_cast<void* const*>(program);
  weft::ExportedData data;
  const weft_status status = attempt(WEFT_UNSUPPORTED, [&] {
    data = weft::exported_data_at(static_cast<const char*>(table[0]));
    WEFT_CHECK(weft::runs_here(data.manifest.processor),
               "the program was compiled for {}, which this processor cannot run",
               data.manifest.processor);
  });
  if (status != WEFT_OK) return status;
  return attempt(WEFT_BAD_FILE, [&] {
    *model = reinterpret_cast<weft_model*>(
        new weft::ExportedModel(std::move(data), table + 1, weights_path));
  });
}

weft_status weft_run(weft_model* model, const weft_array* inputs, size_t input_count,
                     weft_array* outputs, size_t output_count) {
  return attempt(WEFT_BAD_INPUT, [&] {
    reinterpret_cast<weft::ExportedModel*>(model)->run({inputs, input_count},
                                                       {outputs, output_count});
  });
}

weft_status weft_save(const weft_model* model, const char* weights_path) {
  return attempt(WEFT_BAD_FILE, [&] {
    reinterpret_cast<const weft::ExportedModel*>(model)->weights().save(weights_path);
  });
}

void weft_close(weft_model* model) { delete reinterpret_cast<weft::ExportedModel*>(model); }

const char* weft_last_error() { return weft::last_error.data(); }
