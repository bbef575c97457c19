#include "examples/command_line.h"

#include <CLI/CLI.hpp>
#include <cstdio>

namespace examples {

CommandLine::CommandLine(const std::string& name, const std::string& description)
    : app_(std::make_unique<CLI::App>(description, name)) {}

CommandLine::~CommandLine() = default;

void CommandLine::required(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->required();
}

void CommandLine::option(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->capture_default_str();
}

void CommandLine::option(const std::string& name, int64_t& value, int64_t least,
                         const std::string& help) {
  app_->add_option(name, value, help)
      ->capture_default_str()
      ->check(CLI::Range(least, int64_t{INT32_MAX}).description(""));
}

void CommandLine::option(const std::string& name, double& value, const std::string& help) {
  app_->add_option(name, value, help)
      ->capture_default_str()
      ->check(CLI::Range(0.0, 1e6).description(""));
}

void CommandLine::choice(const std::string& name, std::string& value,
                         const std::vector<std::string>& choices, const std::string& help) {
  app_->add_option(name, value, help)->capture_default_str()->check(CLI::IsMember(choices));
}

void CommandLine::flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
}

void CommandLine::device(weft::Device& value) {
  app_->add_option_function<std::string>(
      "--device", [&value](const std::string& name) { value = weft::Device(name); },
      "cpu, cuda or cuda:N");
}

int CommandLine::run(int argc, char** argv, const std::function<void()>& work) noexcept {
  try {
    app_->parse(argc, argv);
    work();
    return 0;
  } catch (const CLI::ParseError& error) {
    return app_->exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", app_->get_name().c_str(), error.what());
    return 1;
  }
}

}  // namespace examples
