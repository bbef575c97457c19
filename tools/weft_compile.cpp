// weft-compile: exports a program ahead of time. docs/programs.md is its manual.
#include "runtime/device/exported_data.h"
#include "tools/all_targets.h"
#include "tools/command.h"
#include "weft/program.h"

int main(int argc, char** argv) {
  std::string model;
  std::string folder;
  weft::ExportOptions options;
  const auto declare = [&](CLI::App& app) {
    app.add_option("model", model, "a .pt2 archive, or a folder that was exported before")
        ->required();
    app.add_option("-o,--output", folder, "the folder to write")->required();
    app.add_option("--target", options.target,
                   "the processor; by default, the best that this machine runs")
        ->check(CLI::IsMember(
            std::vector<std::string>(weft::kNamedTargets.begin(), weft::kNamedTargets.end())));
    app.add_option("--name", options.name, "what its C names start with")->capture_default_str();
  };
  return weft::run_command(
      argc, argv, "weft-compile",
      "Compiles a model to an object file that runs with no compiler, Python or PyTorch.", declare,
      [&] {
        weft::add_all_targets();
        const weft::TensorProgram program = weft::load_program(model);
        std::cout << "Compiling for these inputs:\n" << program.signature() << std::flush;
        program.export_to(folder, options);
        std::cout << "Wrote " << folder << '\n';
        return 0;
      });
}
