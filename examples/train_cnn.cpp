// Trains a small convolutional network. A run that is stopped and resumed from its checkpoint ends
// with the very weights of one that was not. Under mpirun, the ranks divide each batch.
#include <fmt/format.h>
#include <weft/distributed.h>

#include <cmath>
#include <cstdio>

#include "examples/command_line.h"
#include "examples/idx.h"
#include "examples/vision/small_cnn.h"

namespace {

namespace dist = weft::distributed;
using examples::kCnnBatch;
using weft::Tensor;

constexpr int64_t kStepsPerReport = 100;

struct Request {
  std::string data = examples::kFashionMnist;
  std::string checkpoint;
  int64_t epochs = 3;
  int64_t stop_after = 0;
  weft::Device device = weft::kCPU;
};

// One file has all that the next step depends on, so a kill cannot leave the parts out of step.
struct Training {
  weft::nn::Sequential net;
  weft::optim::Adam optimizer{net->parameters()};
  int64_t step = 0;

  void save(const std::string& path) const {
    weft::TensorMap all{{"step", weft::tensor(step)},
                        {"draws", weft::tensor(weft::default_generator().get_offset())}};
    for (const auto& [name, tensor] : net->state_dict()) all.insert("model." + name, tensor);
    for (const auto& [name, tensor] : optimizer.state_dict())
      all.insert("optimizer." + name, tensor);
    dist::save(all, path);
  }

  void load(const std::string& path) {
    const weft::TensorMap all = weft::load(path).tensors;
    if (!all.contains("draws"))
      throw std::runtime_error(path + " is not a checkpoint of train_cnn");
    const auto part = [&](std::string_view prefix) {
      weft::TensorMap own;
      for (const auto& [name, tensor] : all) {
        if (name.starts_with(prefix)) own.insert(name.substr(prefix.size()), tensor);
      }
      return own;
    };
    net->load_state_dict(part("model."));
    optimizer.load_state_dict(part("optimizer."));
    step = all["step"].item<int64_t>();
    weft::default_generator().set_offset(all["draws"].item<int64_t>());
  }
};

examples::LabelledImages as_squares(const examples::LabelledImages& data, weft::Device device) {
  const auto side = static_cast<int64_t>(std::sqrt(data.images.size(1)));
  if (side * side != data.images.size(1) || side < 4)
    throw std::runtime_error("the images must be square, and at least 4 x 4");
  return {data.images.view({-1, 1, side, side}).to(device), data.labels.to(device)};
}

double accuracy(const weft::nn::Sequential& net, const examples::LabelledImages& test) {
  const weft::NoGradGuard no_grad;
  net->eval();
  double right = 0;
  for (int64_t first = 0; first < test.labels.size(0); first += kCnnBatch) {
    const Tensor guesses = net(test.images.slice(0, first, first + kCnnBatch)).argmax(1);
    right += (guesses == test.labels.slice(0, first, first + kCnnBatch)).sum().item<double>();
  }
  net->train();
  return 100 * right / static_cast<double>(test.labels.size(0));
}

void train(const Request& request) {
  dist::init_process_group(request.device.is_cuda() && dist::is_nccl_available() ? "nccl" : "mpi",
                           {.device = request.device});
  const int64_t rank = dist::get_rank();
  const int64_t ranks = dist::get_world_size();
  if (ranks > kCnnBatch)
    throw std::runtime_error(fmt::format("there can be at most {} ranks", kCnnBatch));
  const int64_t first = rank * kCnnBatch / ranks;
  const int64_t share = (rank + 1) * kCnnBatch / ranks - first;
  const examples::DataSet data = examples::load_data_set(request.data);
  const auto [images, labels] = as_squares(data.train, request.device);
  const int64_t per_epoch = labels.size(0) / kCnnBatch;
  if (per_epoch == 0)
    throw std::runtime_error(fmt::format("there must be at least {} training images", kCnnBatch));
  weft::manual_seed(rank);
  Training run{examples::small_cnn(images.size(2), data.classes)};
  run.net->to(request.device);
  if (std::filesystem::exists(request.checkpoint)) {
    run.load(request.checkpoint);
    if (rank == 0) fmt::print("Resuming after step {}\n", run.step);
  }
  dist::DistributedDataParallel model(run.net);
  const int64_t total = request.epochs * per_epoch;
  const int64_t last = request.stop_after > 0 ? std::min(request.stop_after, total) : total;
  Tensor order;
  while (run.step < last) {
    const int64_t epoch = run.step / per_epoch;
    if (!order.defined() || run.step % per_epoch == 0)
      order = weft::randperm(labels.size(0), weft::Generator(epoch), request.device);
    const examples::Stopwatch watch;
    const Tensor batch = order.narrow(0, run.step % per_epoch * kCnnBatch + first, share);
    // The rate falls in a straight line to 0.
    run.optimizer.param_groups()[0].options().set_lr(2e-3 * static_cast<double>(total - run.step) /
                                                     static_cast<double>(total));
    const double loss = examples::train_step(model, run.optimizer, images.index_select(0, batch),
                                             labels.index_select(0, batch),
                                             static_cast<double>(share * ranks) / kCnnBatch);
    ++run.step;
    if (run.step % kStepsPerReport != 0 && run.step != last) continue;
    if (rank == 0)
      fmt::print("epoch {}  step {:>4}/{}  loss {:.4f}  {:.1f} ms a step\n", epoch + 1, run.step,
                 total, loss, 1000 * watch.seconds());
    std::fflush(stdout);
    if (!request.checkpoint.empty()) run.save(request.checkpoint);
  }
  if (rank == 0)
    fmt::print("Test accuracy: {:.2f}%\n",
               accuracy(run.net, as_squares(data.test, request.device)));
}

}  // namespace

int main(int argc, char** argv) {
  Request request;
  examples::CommandLine line(
      "train_cnn", "Trains a convolutional network on an image data set in the IDX format.");
  line.option("--data", request.data, examples::kDataHelp);
  line.option("--epochs", request.epochs, 1, "passes over the training set");
  line.option("--checkpoint", request.checkpoint,
              "a file to save to every 100 steps, and to resume from if it exists");
  line.option("--stop-after", request.stop_after, 0,
              "the step after which to stop early; 0 is none");
  line.device(request.device);
  return line.run(argc, argv, [&] { train(request); });
}
