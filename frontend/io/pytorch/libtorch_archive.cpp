#include "frontend/io/pytorch/libtorch_archive.h"

#include "frontend/io/structure.h"
#include "weft/factories.h"

namespace weft::io {
namespace {

using Kind = Pickled::Kind;

// A module stands as the dictionary of its attributes.
class ArchiveBuilder final : public TorchBuilder {
 public:
  using TorchBuilder::TorchBuilder;

  std::string known_name(std::string name) override {
    if (!name.starts_with("__torch__.")) return TorchBuilder::known_name(std::move(name));
    WEFT_CHECK(name == kModule ||
                   (name.starts_with("__torch__.___torch_mangle_") && name.ends_with(".Module")),
               "it is a TorchScript program. Save its state_dict() instead.");
    return kModule;
  }
  Pickled call(const std::string& name, const Items& arguments) override {
    return name == kModule ? Pickled{.kind = Kind::kDict} : TorchBuilder::call(name, arguments);
  }
  void set_state(Pickled& object, const Pickled& state) override {
    WEFT_CHECK(object.kind == Kind::kDict && state.kind == Kind::kDict,
               "its pickle is damaged: it sets attributes wrongly");
    count_copy(state.items.size() * sizeof(Pickled*));
    object.items = state.items;
  }

 private:
  static constexpr const char* kModule = "__torch__.Module";
};

const Pickled* find(const Pickled& module, const std::string& name) {
  for (size_t k = 0; k + 1 < module.items.size(); k += 2) {
    if (module.items[k]->text == name) return module.items[k + 1];
  }
  return nullptr;
}

const Pickled& attribute(const Pickled& module, const std::string& name) {
  const Pickled* found = find(module, name);
  WEFT_CHECK(found != nullptr, "it is an optimiser's archive, but lacks {}", in_quotes(name));
  return *found;
}

void add_attributes(const Pickled& module, const std::string& prefix, TensorMap& all) {
  const auto add = [&](const std::string& name, const Pickled& value) {
    if (value.kind == Kind::kTensor) all.insert(name, value.tensor);
    if (value.kind == Kind::kReal) all.insert(name, tensor(value.real, kFloat64));
    if (value.kind == Kind::kInteger || value.kind == Kind::kBool)
      all.insert(name, tensor(value.integer));
  };
  for (size_t k = 0; k + 1 < module.items.size(); k += 2) {
    const std::string name = prefix + module.items[k]->text;
    const Pickled& value = *module.items[k + 1];
    add(name, value);
    for (size_t part = 0; part < value.items.size(); ++part)
      add(fmt::format("{}.{}", name, part), *value.items[part]);
  }
}

// A group lists keys, `params/0` and on, under which its parameters have their state.
TensorMap optimizer_state(const Pickled& root) {
  TensorMap all;
  size_t count = 0;
  for (size_t number = 0;; ++number) {
    const Pickled* group =
        find(attribute(root, "param_groups"), fmt::format("param_groups/{}", number));
    if (group == nullptr) return all;
    add_attributes(attribute(*group, "options"), fmt::format("param_groups.{}.", number), all);
    for (size_t k = 0; const Pickled* key = find(*group, fmt::format("params/{}", k)); ++k) {
      const std::string prefix = fmt::format("state.{}.", count++);
      const Pickled* state = find(attribute(root, "state"), key->text);
      if (state == nullptr) continue;
      WEFT_CHECK(find(*state, "func_evals") == nullptr, "weft cannot resume libtorch's L-BFGS");
      add_attributes(*state, prefix, all);
      if (!all.contains(prefix + "step"))
        all.insert(prefix + "step", tensor(1));  // SGD counts none.
    }
  }
}

}  // namespace

TensorMap read_libtorch(std::string_view pickle, TorchBuilder::MakeStorage make) {
  ArchiveBuilder builder(std::move(make));
  Unpickler reader(pickle, builder);
  const Pickled& root = reader.next();
  return find(root, "pytorch_version") != nullptr ? optimizer_state(root)
                                                  : flatten(root).contents.tensors;
}

}  // namespace weft::io
