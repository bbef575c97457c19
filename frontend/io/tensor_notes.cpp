#include "frontend/io/tensor_notes.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "frontend/io/elements.h"
#include "frontend/ops/arguments.h"

namespace weft::io {
namespace {

using nlohmann::json;
using Item = TensorMap::Item;

constexpr int kVersion = 1;
constexpr std::array kDtypesOfNotes{kComplexHalf, kComplexDouble, kQInt8, kQUInt8, kQInt32};

Layout stored_layout(const Tensor& tensor) { return impl_of(tensor).stored_layout(); }

// Tensors whose runs of memory overlap or touch, in the order of their offsets.
std::vector<std::vector<const Item*>> sharing_groups(const TensorMap& tensors) {
  std::map<const StorageImpl*, size_t> numbers;
  std::vector<std::tuple<size_t, int64_t, const Item*>> places;
  for (const Item& item : tensors) {
    if (item->numel() == 0) continue;
    const size_t number = numbers.emplace(&*impl_of(*item).storage, numbers.size()).first->second;
    places.emplace_back(number, stored_layout(*item).offset, &item);
  }
  std::ranges::stable_sort(places, {}, [](const auto& place) {
    return std::pair(std::get<0>(place), std::get<1>(place));
  });
  std::vector<std::vector<const Item*>> groups;
  size_t storage = SIZE_MAX;
  int64_t end = 0;
  for (const auto& [number, offset, item] : places) {
    if (number != storage || offset > end) {
      groups.emplace_back();
      storage = number;
      end = 0;
    }
    groups.back().push_back(item);
    end = std::max(end, stored_layout(**item).end());
  }
  return groups;
}

// A view that shares with no other keeps its strides, unless they skip elements.
bool is_worth_noting(const std::vector<const Item*>& group) {
  const Layout& first = layout_of(**group[0]);
  return group.size() > 1 ||
         (!first.is_contiguous() && first.end() - first.offset <= first.numel());
}

void note_views(const std::vector<const Item*>& group, size_t number, json& notes) {
  int64_t start = stored_layout(**group[0]).offset;
  if (std::ranges::any_of(group, [](const Item* item) { return (*item)->is_complex(); }))
    start -= start % 2;
  std::map<const TensorImpl*, const std::string*> first_names;
  for (const Item* item : group) {
    const Tensor& tensor = **item;
    json& note = notes[item->key()];
    note["storage"] = number;
    note["offset"] = tensor.storage_offset() - start / (tensor.is_complex() ? 2 : 1);
    note["strides"] = std::vector(tensor.strides().begin(), tensor.strides().end());
    const auto [first, is_first] = first_names.emplace(&impl_of(tensor), &item->key());
    if (!is_first) note["same_as"] = *first->second;
  }
}

Tensor with_noted_dtype(const Tensor& entry, const json& note) {
  const auto* dtype = std::ranges::find(kDtypesOfNotes, note.at("dtype").get<std::string>(),
                                        [](ScalarType each) { return to_string(each); });
  WEFT_CHECK(dtype != kDtypesOfNotes.end(), "its note has a dtype that weft lacks");
  const bool is_complex = isComplexType(*dtype);
  WEFT_CHECK(entry.scalar_type() == stored_type(*dtype) &&
                 (!is_complex || (entry.dim() > 0 && entry.size(-1) == 2)),
             "its note says {}, which its elements cannot be", *dtype);
  Tensor tensor = make_alias(
      entry, Layout::contiguous(entry.sizes().slice(0, entry.dim() - (is_complex ? 1 : 0))),
      *dtype);
  if (!is_complex)
    impl_of(tensor).quantizer = {note.at("scale").get<double>(),
                                 note.at("zero_point").get<int64_t>()};
  return tensor;
}

// An entry, which is contiguous, and where it lay in the storage that it was a view of.
struct View {
  Tensor* entry;
  Layout layout;

  Layout stored() const { return entry->is_complex() ? layout_of_parts(layout) : layout; }
  ScalarType stored_dtype() const { return impl_of(*entry).storage->dtype(); }

  bool agrees_with(const Tensor& storage) const {
    const int64_t bytes = entry->numel() * entry->element_size();
    const auto* shown = static_cast<const char*>(storage.const_data_ptr());
    std::string gathered;
    if (layout.is_contiguous()) {
      shown += layout.offset * entry->element_size();
    } else {
      gathered.resize(bytes);
      copy_elements(stored_dtype(), shown, stored(), gathered.data(), stored_layout(*entry));
      shown = gathered.data();
    }
    return shown == entry->const_data_ptr() ||
           std::memcmp(shown, entry->const_data_ptr(), bytes) == 0;
  }
};

// One that holds all the views, with zeros between them. Undefined if that would be out of all
// proportion to the file.
Tensor storage_for(const std::vector<View>& views, InputFile& file) {
  const ScalarType dtype = views[0].stored_dtype();
  int64_t count = 0;
  for (const View& view : views) {
    WEFT_CHECK(view.stored_dtype() == dtype, "its notes have one storage as both {} and {}", dtype,
               view.stored_dtype());
    count = std::max(count, view.stored().end());
  }
  for (const View& view : views) {
    if (view.layout.is_contiguous() && view.stored().numel() == count) return *view.entry;
  }
  if (!file.try_claim(byte_count(dtype, count))) return {};
  return filled_tensor(dtype, count, false, [&](void* to, int64_t bytes) {
    std::memset(to, 0, bytes);
    for (const View& view : views)
      copy_elements(dtype, view.entry->const_data_ptr(), stored_layout(*view.entry), to,
                    view.stored());
  });
}

// Another program may have changed an entry and kept the metadata. Its values then count for more
// than the notes.
void tie(const std::vector<View>& views, InputFile& file) {
  const Tensor storage = storage_for(views, file);
  if (!storage.defined() ||
      !std::ranges::all_of(views, [&](const View& view) { return view.agrees_with(storage); }))
    return;
  for (const View& view : views) {
    const Tensor tied = make_alias(storage, view.layout, view.entry->scalar_type());
    impl_of(tied).quantizer = impl_of(*view.entry).quantizer;
    *view.entry = tied;
  }
}

void apply(const json& notes, TensorMap& entries, InputFile& file) {
  std::map<int64_t, std::vector<View>> groups;
  for (Item& item : entries) {
    if (!notes.contains(item.key())) continue;
    const json& note = notes[item.key()];
    naming(item.key(), [&] {
      if (note.contains("dtype")) *item = with_noted_dtype(*item, note);
      if (!note.contains("storage") || item->numel() == 0) return;
      groups[note["storage"].get<int64_t>()].push_back(
          {&*item, checked_layout(item->sizes(), note.at("strides").get<std::vector<int64_t>>(),
                                  note.at("offset").get<int64_t>())});
    });
  }
  for (const auto& [number, views] : groups) tie(views, file);
  for (Item& item : entries) {
    if (!notes.contains(item.key())) continue;
    const json& note = notes[item.key()];
    const Tensor* same =
        note.contains("same_as") ? entries.find(note["same_as"].get<std::string>()) : nullptr;
    if (same != nullptr && &*impl_of(*same).storage == &*impl_of(*item).storage) *item = *same;
    if (note.value("requires_grad", false) && is_inexact(item->scalar_type()))
      item->requires_grad_();
  }
}

}  // namespace

Tensor as_entry(const Tensor& tensor) {
  if (std::ranges::count(kDtypesOfNotes, tensor.scalar_type()) == 0) return tensor;
  check_sizes(stored_layout(tensor).sizes);
  return make_alias(tensor, stored_layout(tensor), impl_of(tensor).storage->dtype());
}

std::string notes_on(const TensorMap& tensors) {
  json notes = json::object();
  for (const auto& [name, tensor] : tensors) {
    if (tensor.requires_grad()) notes[name]["requires_grad"] = true;
    if (std::ranges::count(kDtypesOfNotes, tensor.scalar_type()) != 0)
      notes[name]["dtype"] = to_string(tensor.scalar_type());
    if (tensor.is_quantized()) {
      WEFT_CHECK(std::isfinite(tensor.q_scale()), "{} has a scale that is not finite",
                 in_quotes(name));
      notes[name].update({{"scale", tensor.q_scale()}, {"zero_point", tensor.q_zero_point()}});
    }
  }
  size_t count = 0;
  for (const std::vector<const Item*>& group : sharing_groups(tensors)) {
    if (is_worth_noting(group)) note_views(group, count++, notes);
  }
  return notes.empty() ? "" : json{{"version", kVersion}, {"tensors", std::move(notes)}}.dump();
}

void apply_notes(const std::string& notes, TensorMap& entries, InputFile& file) {
  try {
    const json document = json::parse(notes);
    WEFT_CHECK(document.at("version") == kVersion, "its notes on the tensors need a newer weft");
    apply(document.at("tensors"), entries, file);
  } catch (const json::exception& error) {
    WEFT_FAIL("its notes on the tensors are damaged: {}", in_quotes(error.what()));
  }
}

}  // namespace weft::io
