#include "frontend/io/quantized_entries.h"

#include <nlohmann/json.hpp>

#include "frontend/io/elements.h"
#include "frontend/ops/shape/quantize.h"
#include "frontend/tensor/packed_weight.h"
#include "weft/generated/creation.h"

namespace weft::io {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;

bool shows_all(const Tensor& tensor, const PackedWeight& weight) {
  return tensor.is_contiguous() && tensor.numel() == weight.rows * weight.columns;
}

Tensor packed_from(const json& note, std::vector<Tensor> parts, ScalarType dtype) {
  const auto sizes = note.at("shape").get<std::vector<int64_t>>();
  return make_packed(
             {note.at("rows"), note.at("columns"), std::move(parts), note.at("activations")}, dtype)
      .view(sizes)
      .detach();
}

Tensor by_channel_from(const json& note, const std::vector<Tensor>& parts, const Tensor& codes) {
  WEFT_CHECK(parts.size() == 2 && codes.is_quantized(), "its channels are damaged");
  return from_codes(
      codes, codes.scalar_type(),
      by_channel(parts[0], parts[1], note.at("axis"), codes.sizes(), codes.scalar_type()));
}

}  // namespace

std::string take_quantized_apart(TensorMap& tensors) {
  json notes = json::object();
  TensorMap parts;
  std::map<const void*, json> lists;  // Tied weights share their parts.
  const auto list = [&](const void* owner, const std::string& name,
                        const std::vector<Tensor>& own) {
    json& names = lists[owner];
    for (size_t k = names.size(); k < own.size(); ++k) {
      names.push_back(fmt::format("{}:{}", name, k));
      WEFT_CHECK(!tensors.contains(names.back()), "the name {} is needed for a part of {}",
                 in_quotes(names.back().get<std::string>()), in_quotes(name));
      parts.insert(names.back(), own[k]);
    }
    return names;
  };
  for (auto& item : tensors) {
    const Tensor tensor = *item;
    const PackedWeight* weight = packing_of(impl_of(tensor));
    if (const Channels* channels = impl_of(tensor).quantizer.channels.get()) {
      notes[item.key()] = {
          {"axis", channels->axis},
          {"parts", list(channels, item.key(), {channels->scales, channels->zero_points})}};
      *item = from_codes(tensor, tensor.scalar_type(), {});
    } else if (weight != nullptr && shows_all(tensor, *weight)) {
      notes[item.key()] = {{"rows", weight->rows},
                           {"columns", weight->columns},
                           {"shape", tensor.sizes().vec()},
                           {"activations", weight->rounds_input},
                           {"parts", list(weight, item.key(), weight->parts)}};
      *item = empty(0, tensor.scalar_type());
    } else {
      *item = unpacked(tensor);
    }
  }
  for (const auto& [name, part] : parts) tensors.insert(name, part);
  return notes.empty() ? "" : json{{"version", kVersion}, {"tensors", std::move(notes)}}.dump();
}

void put_quantized_together(const std::string& notes, TensorMap& entries,
                            absl::FunctionRef<Tensor(const std::string&)> read) try {
  const json document = json::parse(notes);
  WEFT_CHECK(document.at("version") == kVersion, "its quantised tensors need a newer weft");
  const json& all = document.at("tensors");
  std::map<std::string, Tensor> parts;
  for (const json& note : all) {
    for (const json& name : note.at("parts")) parts[name];
  }
  std::map<std::string, Tensor> weights;  // By their notes.
  TensorMap whole;
  for (const auto& item : entries) {
    if (parts.contains(item.key())) continue;
    Tensor& tensor = whole.insert(item.key(), *item);
    if (!all.contains(item.key())) continue;
    const json& note = all[item.key()];
    naming(item.key(), [&] {
      std::vector<Tensor> own;
      for (const std::string name : note["parts"]) {
        Tensor& part = parts[name];
        if (!part.defined()) part = entries.contains(name) ? entries[name].detach() : read(name);
        own.push_back(part);
      }
      if (note.contains("axis")) {
        tensor = by_channel_from(note, own, tensor);
        return;
      }
      Tensor& weight = weights[note.dump()];
      if (!weight.defined()) weight = packed_from(note, own, tensor.scalar_type());
      tensor = weight;
    });
  }
  entries = std::move(whole);
} catch (const json::exception& error) {
  WEFT_FAIL("its notes on quantised tensors are damaged: {}", in_quotes(error.what()));
}

}  // namespace weft::io
