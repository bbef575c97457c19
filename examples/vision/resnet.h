// ResNet-18, under the names that timm and torchvision give its parameters.
#pragma once
#include <weft/weft.h>

namespace examples {

namespace nn = weft::nn;

inline nn::Conv2d square_conv(int64_t inputs, int64_t outputs, int64_t size, int64_t stride) {
  return nn::Conv2d(
      nn::Conv2dOptions(inputs, outputs, size).stride(stride).padding(size / 2).bias(false));
}

struct BasicBlock : nn::Module {
  BasicBlock(int64_t inputs, int64_t outputs)
      : conv1(register_module("conv1", square_conv(inputs, outputs, 3, outputs / inputs))),
        conv2(register_module("conv2", square_conv(outputs, outputs, 3, 1))),
        bn1(register_module("bn1", nn::BatchNorm2d(outputs))),
        bn2(register_module("bn2", nn::BatchNorm2d(outputs))),
        shortcut(register_module("downsample", nn::Sequential())) {
    if (inputs == outputs) return;
    shortcut->push_back(square_conv(inputs, outputs, 1, 2));
    shortcut->push_back(nn::BatchNorm2d(outputs));
  }

  weft::Tensor forward(const weft::Tensor& x) const {
    return (shortcut(x) + bn2(conv2(bn1(conv1(x)).relu()))).relu();
  }

  nn::Conv2d conv1, conv2;
  nn::BatchNorm2d bn1, bn2;
  nn::Sequential shortcut;
};

inline nn::Sequential resnet18(int64_t classes) {
  nn::Sequential net;
  net->push_back("conv1", square_conv(3, 64, 7, 2));
  net->push_back("bn1", nn::BatchNorm2d(64));
  net->push_back("relu", nn::ReLU());
  net->push_back("maxpool", nn::MaxPool2d(nn::MaxPool2dOptions(3).stride(2).padding(1)));
  for (int64_t layer = 1, inputs = 64; layer <= 4; ++layer) {
    const int64_t outputs = 32 << layer;
    net->push_back("layer" + std::to_string(layer),
                   nn::Sequential(BasicBlock(std::exchange(inputs, outputs), outputs),
                                  BasicBlock(outputs, outputs)));
  }
  net->push_back("avgpool", nn::AdaptiveAvgPool2d(1));
  net->push_back("flatten", nn::Flatten());
  net->push_back("fc", nn::Linear(512, classes));
  return net;
}

}  // namespace examples
