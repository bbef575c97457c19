#include "frontend/io/elements.h"
#include "frontend/nn/rules.h"
#include "frontend/ops/arguments.h"
#include "frontend/programs/export/folder.h"
#include "frontend/programs/import/pt2_archive.h"
#include "weft/autograd.h"
#include "weft/quantize.h"

namespace weft {

std::vector<Tensor> TensorProgram::operator()(TensorList inputs) const {
  const Interface& interface = body_->interface;
  interface.check_count(inputs.size());
  std::vector<int64_t> symbols(interface.symbols.size(), Interface::kUnbound);
  for (size_t k = 0; k < inputs.size(); ++k)
    interface.bind(k, inputs[k].scalar_type(), inputs[k].sizes(), symbols);
  return body_->run(inputs, symbols);
}

std::vector<Tensor> TensorProgram::with_named(const TensorMap& inputs) const {
  body_->interface.check_count(inputs.size());
  std::vector<Tensor> ordered;
  for (const std::string& name : input_names()) {
    WEFT_CHECK(inputs.contains(name), "the program needs the input {}", name);
    ordered.push_back(inputs[name]);
  }
  return (*this)(ordered);
}

std::vector<std::string> TensorProgram::input_names() const {
  std::vector<std::string> names;
  for (const Interface::Input& input : body_->interface.inputs) names.push_back(input.name);
  return names;
}

std::string TensorProgram::signature() const {
  std::string text;
  for (const Interface::Input& input : body_->interface.inputs)
    text += fmt::format("{}: {}\n", input.name, body_->interface.type_text(input));
  return text;
}

TensorMap TensorProgram::named_parameters() const {
  TensorMap chosen;
  for (const auto& [name, tensor] : body_->state) {
    if (body_->parameters.contains(name)) chosen.insert(name, tensor);
  }
  return chosen;
}

std::vector<Tensor> TensorProgram::parameters() const { return nn::distinct(named_parameters()); }

TensorMap TensorProgram::state_dict() const {
  TensorMap chosen;
  for (const auto& [name, tensor] : body_->state) {
    if (!body_->unlisted.contains(name)) chosen.insert(name, tensor);
  }
  return chosen;
}

void TensorProgram::load_state_dict(const TensorMap& state) const {
  nn::copy_state(state_dict(), state, true);
}

const TensorProgram& TensorProgram::to(Device device) const {
  const Device target = usable_device(device);
  for (const auto& [name, tensor] : body_->state) {
    if (tensor.device() == target) continue;
    tensor.set_data(tensor.detach().to(target));
    if (tensor.grad().defined()) tensor.mutable_grad() = tensor.grad().to(target);
  }
  body_->device = target;
  return *this;
}

void TensorProgram::export_to(const std::filesystem::path& folder,
                              const ExportOptions& options) const {
  const std::shared_ptr<const Captured> captured = as_captured(*this);
  io::naming_file("export", folder, [&] { write_folder(*captured, folder, options); });
}

void quantize(const TensorProgram& program, const QuantizeOptions& options) {
  quantize(program.body().layer_weights(), options);
}

TensorProgram load_program(const std::filesystem::path& path) {
  return io::naming_file("load_program", path, [&] {
    return TensorProgram(std::filesystem::is_directory(path) ? read_folder(path) : read_pt2(path));
  });
}

}  // namespace weft
