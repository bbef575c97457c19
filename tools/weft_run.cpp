// weft-run: runs a program on arrays in files. docs/programs.md is its manual.
#include "codegen/cpu/compiler.h"
#include "frontend/io/elements.h"
#include "frontend/programs/export/folder.h"
#include "runtime/device/exported_data.h"
#include "tools/command.h"
#include "weft/autograd.h"
#include "weft/exported.h"
#include "weft/factories.h"

namespace weft {
namespace {

struct Request {
  std::string model, output;
  std::vector<std::string> inputs;
  bool benches = false;
};

// The folder's own object code, linked into this process, behind the C interface.
class LinkedFolder {
 public:
  explicit LinkedFolder(const std::filesystem::path& folder) {
    io::naming_file("weft-run", folder, [&] {
      const Manifest manifest = manifest_from(read_part(folder, kManifestFile));
      WEFT_CHECK(runs_here(manifest.processor),
                 "it was compiled for {}, which this processor cannot run. weft-compile can "
                 "compile the folder again.",
                 manifest.processor);
      outputs_.resize(manifest.outputs.size());
      code_ = load_table(read_part(folder, kObjectFile), manifest.name + "_program");
      WEFT_CHECK(code_.entry != nullptr, "its {} is of another program", kObjectFile);
    });
    weft_model* opened = nullptr;
    check(weft_open(static_cast<const weft_program*>(code_.entry), (folder / kWeightsFile).c_str(),
                    &opened));
    model_.reset(opened);
  }

  // They last until the next run.
  std::vector<Tensor> run(TensorList inputs) {
    std::vector<weft_array> given;
    for (const Tensor& x : inputs)
      given.push_back({static_cast<weft_dtype>(x.scalar_type()), x.sizes().size(), x.sizes().data(),
                       x.const_data_ptr()});
    check(weft_run(model_.get(), given.data(), given.size(), outputs_.data(), outputs_.size()));
    std::vector<Tensor> results;
    results.reserve(outputs_.size());
    for (const auto& [dtype, rank, sizes, data] : outputs_)
      results.push_back(
          from_blob(const_cast<void*>(data), {sizes, rank}, static_cast<ScalarType>(dtype)));
    return results;
  }

 private:
  static void check(weft_status status) { WEFT_CHECK(status == WEFT_OK, "{}", weft_last_error()); }

  LoadedCode code_;
  std::unique_ptr<weft_model, void (*)(weft_model*)> model_{nullptr, weft_close};
  std::vector<weft_array> outputs_;
};

void report(const std::vector<Tensor>& results, const std::string& path) {
  TensorMap named;
  for (const Tensor& result : results) named.insert(std::to_string(named.size()), result);
  if (!path.empty()) {
    save(named, path);
    return;
  }
  for (const auto& [name, tensor] : named) std::cout << name << " =\n" << tensor << '\n';
}

int serve(const Request& request) {
  const NoGradGuard no_grad;
  std::vector<Tensor> inputs;
  for (const std::string& path : request.inputs) {
    load(inputs.emplace_back(), path);
    inputs.back() = inputs.back().contiguous();
  }
  if (std::filesystem::is_directory(request.model)) {
    LinkedFolder folder(request.model);
    report(folder.run(inputs), request.output);
    if (request.benches)
      std::cout << fmt::format("exported {:10.4f} ms\n",
                               1e3 * benchmark([&] { return folder.run(inputs); }).fused_seconds);
    return 0;
  }
  const TensorProgram program = load_program(request.model);
  report(program(inputs), request.output);
  if (request.benches) std::cout << benchmark([&] { return program(inputs); }) << '\n';
  return 0;
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  weft::Request request;
  const auto declare = [&](CLI::App& app) {
    app.add_option("model", request.model, "a .pt2 archive, or a folder of weft-compile")
        ->required();
    app.add_option("inputs", request.inputs, "a file, such as .npy, for each input in order");
    app.add_option(
        "-o,--output", request.output,
        "a .npz or .safetensors file for the outputs 0, 1 and so on; by default they are printed");
    app.add_flag("--bench", request.benches, "also time it");
  };
  return weft::run_command(argc, argv, "weft-run", "Runs a model on arrays in files.", declare,
                           [&] { return serve(request); });
}
