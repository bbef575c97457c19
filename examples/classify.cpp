// Names what a picture shows, with a ResNet-18 from timm.
#include <fmt/format.h>

#include "examples/command_line.h"
#include "examples/json_file.h"
#include "examples/vision/image.h"
#include "examples/vision/resnet.h"

namespace {

using nlohmann::json;
using std::filesystem::path;
using weft::Tensor;

// As the model's configuration says that its input was prepared.
Tensor prepare(const Tensor& image, const json& config) {
  const int64_t size = config.at("input_size").at(1);
  const auto scaled =
      static_cast<int64_t>(static_cast<double>(size) / config.at("crop_pct").get<double>());
  const auto per_channel = [&](const char* key) {
    return weft::tensor(config.at(key).get<std::vector<double>>()).view({3, 1, 1});
  };
  return (examples::centre_crop(image, scaled, size) / 255 - per_channel("mean")) /
         per_channel("std");
}

void classify(const path& folder, const path& picture, int64_t top, weft::Device device) {
  const examples::Stopwatch watch;
  const Tensor image = examples::read_image(picture);
  fmt::print(stderr, "{} is {} x {}. Loading {}\n", picture.string(), image.size(2), image.size(1),
             folder.string());
  const auto [input, classes] =
      examples::with_json(folder / "config.json", [&](const json& config) {
        return std::pair(prepare(image, config.at("pretrained_cfg")),
                         config.at("num_classes").get<int64_t>());
      });
  const json labels =
      exists(folder / "labels.json")
          ? examples::with_json(folder / "labels.json",
                                [](const json& file) { return file.at("id2label"); })
          : json::object();
  const weft::nn::Sequential net = examples::resnet18(classes);
  net->load_state_dict(weft::load(folder / "model.safetensors", {.mmap = true}).tensors);
  net->to(device);
  net->eval();

  const weft::NoGradGuard no_grad;
  const auto [odds, numbers] =
      net(input.unsqueeze(0).to(device))[0].softmax(0).topk(std::min(top, classes));
  for (int64_t k = 0; k < odds.numel(); ++k) {
    const std::string number = std::to_string(numbers[k].item<int64_t>());
    fmt::print("{:6.2f}%  {:>3}  {}\n", 100 * odds[k].item<float>(), number,
               labels.value(number, ""));
  }
  fmt::print(stderr, "That took {:.2f} s.\n", watch.seconds());
}

}  // namespace

int main(int argc, char** argv) {
  std::string folder;
  std::string picture;
  int64_t top = 5;
  weft::Device device = weft::kCPU;
  examples::CommandLine line("classify", "Names what a picture shows, with ResNet-18.");
  line.required(
      "--model", folder,
      "the folder with config.json, model.safetensors and, for the classes' names, labels.json");
  line.required("image", picture, "a JPEG or PNG file");
  line.option("--top", top, 1, "how many classes to list");
  line.device(device);
  return line.run(argc, argv, [&] { classify(folder, picture, top, device); });
}
