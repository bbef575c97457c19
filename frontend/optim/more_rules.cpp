#include "frontend/optim/more_rules.h"

#include <array>
#include <cmath>
#include <map>

#include "frontend/composite/composite.h"
#include "frontend/ops/sparse/forms.h"
#include "runtime/trace/capturing.h"
#include "runtime/trace/journal.h"

namespace weft::nn {
namespace {

// The parts of a complex number are parameters of their own.
Tensor parts(const Tensor& x) { return x.is_complex() ? view_as_real(x) : x; }

struct Update {
  double operator[](const std::string& option) const { return store.option(option); }
  Tensor state(const std::string& name, double initial = 0) const {
    return parts(store.state(name, [&] {
      Tensor tensor = empty_like(parameter);
      parts(tensor).fill_(initial);
      return tensor;
    }));
  }
  // A number that goes from step to step. It stays in the host's memory, so reading it runs
  // nothing.
  double exchange(const std::string& name, double initial, const auto& next) const {
    const Tensor kept = store.state(name, [&] { return tensor(initial, kFloat64); });
    const auto last = kept.item<double>();
    kept.copy_(tensor(next(last), kept.scalar_type()));
    return last;
  }

  Tensor with_decay() const {
    const double decay = store.option("weight_decay");
    return decay == 0 ? slope : slope.add(weights, decay);
  }
  void shrink() const { weights.mul_(1 - store.option("lr") * store.option("weight_decay")); }
  Tensor with_either_decay() const {
    if (store.option("decoupled_weight_decay") == 0) return with_decay();
    shrink();
    return slope;
  }
  Tensor average(const std::string& name, const Tensor& value, double kept) const {
    return state(name).mul_(kept).add_(value, 1 - kept);
  }
  double unbiasing(const std::string& beta) const { return 1 - std::pow(store.option(beta), step); }

  Tensor parameter, weights, slope;
  double step;
  OptimizerStore& store;
};

void adagrad(const Update& u) {
  const Tensor g = u.with_decay().to_dense();
  const Tensor sum = u.state("sum", u["initial_accumulator_value"]).addcmul_(g, g);
  u.weights.addcdiv_(g, sum.sqrt() + u["eps"], -u["lr"] / (1 + (u.step - 1) * u["lr_decay"]));
}

void adadelta(const Update& u) {
  const Tensor g = u.with_decay();
  const Tensor square = u.average("square_avg", g * g, u["rho"]);
  const Tensor delta = (u.state("acc_delta") + u["eps"]).sqrt() / (square + u["eps"]).sqrt() * g;
  u.average("acc_delta", delta * delta, u["rho"]);
  u.weights.add_(delta, -u["lr"]);
}

void rmsprop(const Update& u) {
  const Tensor g = u.with_decay();
  Tensor square = u.average("square_avg", g * g, u["alpha"]);
  if (u["centered"] != 0) square = square - u.average("grad_avg", g, u["alpha"]).square();
  Tensor move = g / (square.sqrt() + u["eps"]);
  if (u["momentum"] > 0) move = u.state("momentum_buffer").mul_(u["momentum"]).add_(move);
  u.weights.add_(move, -u["lr"]);
}

void rprop(const Update& u) {
  const Tensor trend = u.slope * u.state("prev");
  const Tensor size = u.state("step_size", u["lr"]);
  size.copy_(where(trend > 0, size * u["etas.1"], where(trend < 0, size * u["etas.0"], size))
                 .clamp(u["step_sizes.0"], u["step_sizes.1"]));
  u.weights.addcmul_(u.state("prev").copy_(where(trend < 0, 0, u.slope)).sign(), size, -1);
}

void adamax(const Update& u) {
  const Tensor g = u.with_decay();
  const Tensor mean = u.average("exp_avg", g, u["betas.0"]);
  const Tensor largest = u.state("exp_inf");
  largest.copy_(maximum(largest * u["betas.1"], g.abs() + u["eps"]));
  u.weights.addcdiv_(mean, largest, -u["lr"] / u.unbiasing("betas.0"));
}

// Only the places that the gradient lists move, and so do only their averages.
void sparse_adam(const Update& u) {
  WEFT_CHECK(u.slope.is_sparse(), "SparseAdam: the gradient is dense. Use Adam.");
  const Tensor g = u.slope.coalesce();
  const auto average = [&](const char* name, const Tensor& x, double kept) {
    const Tensor old = u.state(name).sparse_mask(g);
    const Tensor change =
        map_values(old, [&](const Tensor& values) { return (x - values) * (1 - kept); });
    u.state(name).add_(change);
    return old.values() + change.values();
  };
  const Tensor mean = average("exp_avg", g.values(), u["betas.0"]);
  const Tensor square = average("exp_avg_sq", g.values().square(), u["betas.1"]);
  u.weights.add_(make_sparse(mean / (square.sqrt() + u["eps"]), pattern_of(g)),
                 -u["lr"] * std::sqrt(u.unbiasing("betas.1")) / u.unbiasing("betas.0"));
}

void nadam(const Update& u) {
  const Tensor g = u.with_either_decay();
  const auto momentum = [&](double step) {
    return u["betas.0"] * (1 - std::pow(0.96, step * u["momentum_decay"]) / 2);
  };
  const double now = momentum(u.step);
  const double next = momentum(u.step + 1);
  const double all = now * u.exchange("mu_product", 1, [&](double last) { return last * now; });
  const Tensor mean = u.average("exp_avg", g, u["betas.0"]);
  const Tensor spread =
      (u.average("exp_avg_sq", g * g, u["betas.1"]) / u.unbiasing("betas.1")).sqrt() + u["eps"];
  u.weights.addcdiv_(g * ((1 - now) / (1 - all)) + mean * (next / (1 - all * next)), spread,
                     -u["lr"]);
}

// Until the average of the squares spans more than five steps, it is not trusted.
void radam(const Update& u) {
  const Tensor g = u.with_either_decay();
  Tensor move = u.average("exp_avg", g, u["betas.0"]) / u.unbiasing("betas.0");
  const Tensor square = u.average("exp_avg_sq", g * g, u["betas.1"]);
  const double share = u.unbiasing("betas.1");
  const double most = 2 / (1 - u["betas.1"]) - 1;
  const double span = most - 2 * u.step * (1 - share) / share;
  if (span > 5)
    move = move *
           std::sqrt(share * (span - 4) * (span - 2) * most / ((most - 4) * (most - 2) * span)) /
           (square.sqrt() + u["eps"]);
  u.weights.add_(move, -u["lr"]);
}

void asgd(const Update& u) {
  const Tensor g = u.with_decay();
  const double rate = u.exchange("eta", u["lr"], [&](double) {
    return u["lr"] / std::pow(1 + u["lambd"] * u["lr"] * u.step, u["alpha"]);
  });
  const double share =
      u.exchange("mu", 1, [&](double) { return 1 / std::max(1.0, u.step - u["t0"]); });
  u.weights.mul_(1 - u["lambd"] * rate).add_(g, -rate);
  u.average("ax", u.weights, 1 - share);
}

Tensor root_mean_square(const Tensor& x) { return x.square().mean().sqrt(); }

// A matrix keeps only the means of its squared gradients along each row and each column.
void adafactor(const Update& u) {
  const double least = std::isnan(u["eps.0"]) ? epsilon_of(u.weights.scalar_type()) : u["eps.0"];
  const Tensor rate =
      root_mean_square(u.weights).clamp_min(u["eps.1"]) * std::min(u["lr"], 1 / std::sqrt(u.step));
  u.shrink();
  const auto average = [&](const char* name, const Tensor& x) {
    return u.store.state(name, [&] { return zeros_like(x); })
        .lerp_(x, std::pow(u.step, u["beta2_decay"]));
  };
  Tensor square = u.slope.square();
  if (square.dim() > 1) {
    const Tensor rows = average("row_var", square.mean(-1, true));
    square =
        rows * average("col_var", square.mean(-2, true)) / rows.mean(-2, true).clamp_min(least);
  } else {
    square = average("variance", square);
  }
  const Tensor move = u.slope * square.clamp_min(least * least).rsqrt();
  u.weights.sub_(move * (rate / (root_mean_square(move) / u["d"]).clamp_min(1)));
}

// A few Newton-Schulz steps, in bfloat16, bring the momentum's singular values near 1.
void muon(const Update& u) {
  require_rank(u.parameter, 2, "parameter");
  Tensor x = u.average("momentum_buffer", u.slope, u["momentum"]);
  if (u["nesterov"] != 0) x = u.slope.lerp(x, u["momentum"]);
  const auto rows = static_cast<double>(x.size(0));
  const auto columns = static_cast<double>(x.size(1));
  x = (rows > columns ? x.t() : x).to(kBFloat16);
  x = x / x.norm().clamp_min(u["eps"]);
  for (int k = 0; k < u["ns_steps"]; ++k) {
    const Tensor gram = x.mm(x.t());
    x = x.addmm(gram.addmm(gram, gram, u["ns_coefficients.1"], u["ns_coefficients.2"]), x,
                u["ns_coefficients.0"]);
  }
  // By the rules "original", "match_rms_adamw" and "spectral_unclamped".
  const std::array gains{std::sqrt(std::max(1.0, rows / columns)),
                         0.2 * std::sqrt(std::max(rows, columns)), std::sqrt(rows / columns)};
  const double gain = gains.at(static_cast<size_t>(u["adjust_lr_fn"]));
  u.shrink();
  u.weights.add_(rows > columns ? x.t() : x, -u["lr"] * gain);
}

}  // namespace

void update_by_name(std::string_view name, const Tensor& parameter, const Tensor& gradient,
                    int64_t step, OptimizerStore& store) {
  static const std::map<std::string_view, void (*)(const Update&)> rules{
      {"Adadelta", adadelta},
      {"Adafactor", adafactor},
      {"Adagrad", adagrad},
      {"Adamax", adamax},
      {"ASGD", asgd},
      {"Muon", muon},
      {"NAdam", nadam},
      {"RAdam", radam},
      {"RMSprop", rmsprop},
      {"Rprop", rprop},
      {"SparseAdam", sparse_adam}};
  WEFT_CHECK(rules.contains(name), "there is no optimiser {}", name);
  WEFT_CHECK(!is_capturing(),
             "capture: a step of {} cannot be captured. One of SGD, Adam or AdamW can.", name);
  const NoGradGuard no_grad;
  rules.at(name)({parameter, parts(parameter), parts(gradient), static_cast<double>(step), store});
  make_due(*impl_of(parameter).storage);
}

}  // namespace weft::nn
