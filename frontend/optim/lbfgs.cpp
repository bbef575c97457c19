// L-BFGS, with a fixed step or a line search for the strong Wolfe conditions (Nocedal and Wright,
// algorithms 7.4, 3.5 and 3.6).

#include <cmath>

#include "frontend/composite/composite.h"
#include "frontend/optim/more_rules.h"

namespace weft::nn {
namespace {

double inner_product(const Tensor& a, const Tensor& b) { return a.dot(b).item<double>(); }
double largest(const Tensor& x) { return x.abs().max().item<double>(); }

// The loss and its gradient, so far along a direction.
struct Point {
  double step = 0, loss = 0, slope = 0;
  Tensor gradient;
};

// The minimum, within bounds, of the cubic that has the two points' values and slopes.
double cubic_minimum(const Point& a, const Point& b, double low, double high) {
  if (a.step > b.step) return cubic_minimum(b, a, low, high);
  const double bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step);
  const double root = std::sqrt(bend * bend - a.slope * b.slope);
  const double place =
      b.step - (b.step - a.step) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root);
  return std::isnan(place) ? (low + high) / 2 : std::min(std::max(place, low), high);
}

class Search {
 public:
  Search(TensorList parameters, const std::function<Tensor()>& closure, bool maximize)
      : parameters_(parameters), closure_(closure), sign_(maximize ? -1 : 1) {}

  Point measure() {
    {
      const AutoGradMode tracked(true);
      last_loss = closure_();
    }
    ++evaluations;
    return {.loss = sign_ * last_loss.item<double>(),
            .gradient = sign_ * flat([](const Tensor& p) {
                          return p.grad().defined() ? p.grad() : zeros_like(p);
                        })};
  }

  Tensor position() const {
    return flat([](const Tensor& p) { return p; });
  }

  void move_to(const Tensor& place) const {
    int64_t start = 0;
    for (const Tensor& parameter : parameters_) {
      const Tensor own = parts(parameter);
      own.copy_(
          place.narrow(0, std::exchange(start, start + own.numel()), own.numel()).view_as(own));
    }
  }

  // It first finds an interval that holds a good step, and then narrows it. `low` is its better
  // end.
  Point along(const Tensor& origin, const Tensor& direction, const Point& start, double step,
              int64_t budget) {
    constexpr double kDecrease = 1e-4;
    constexpr double kCurvature = 0.9;
    const int64_t limit = evaluations + budget;
    const double reach = largest(direction);
    Point low = start;
    std::optional<Point> high;
    do {
      move_to(origin.add(direction, step));
      Point next = measure();
      next.step = step;
      next.slope = inner_product(next.gradient, direction);
      const Point last = low;
      if (!(next.loss <= start.loss + kDecrease * step * start.slope) ||
          (low.step > 0 && next.loss >= low.loss)) {
        high = next;
      } else if (std::abs(next.slope) <= -kCurvature * start.slope) {
        return next;
      } else {
        if (next.slope * (high ? high->step - low.step : 1) >= 0) high = low;
        low = next;
      }
      if (!high) {
        step = cubic_minimum(last, next, step + (step - last.step) / 100, 10 * step);
        continue;
      }
      const double margin = (high->step - low.step) / 10;
      const auto [from, to] = std::minmax({low.step + margin, high->step - margin});
      step = cubic_minimum(low, *high, from, to);
    } while (evaluations < limit && (!high || std::abs(high->step - low.step) * reach >= 1e-9));
    return low;
  }

  Tensor last_loss;
  int64_t evaluations = 0;

 private:
  static Tensor parts(const Tensor& x) { return x.is_complex() ? view_as_real(x) : x; }
  Tensor flat(const std::function<Tensor(const Tensor&)>& of) const {
    Tensors pieces;
    for (const Tensor& parameter : parameters_) pieces.push_back(parts(of(parameter)).flatten());
    return cat(pieces);
  }

  TensorList parameters_;
  const std::function<Tensor()>& closure_;
  double sign_;
};

// The two-loop recursion, as two triangular systems. `moves` and `changes` of the gradient are
// rows.
Tensor direction_from(const Tensor& gradient, const Tensor& moves, const Tensor& changes) {
  if (moves.size(0) == 0) return -gradient;
  const Tensor products = moves.mm(changes.t()).cpu().to(kFloat64);
  const auto solve = [&](const Tensor& triangle, const Tensor& x, bool upper) {
    return linalg_solve_triangular(triangle, x.to(products).unsqueeze(1), upper)
        .squeeze(1)
        .to(gradient);
  };
  const Tensor alphas = solve(products, moves.mv(-gradient), true);
  const Tensor scaled = (-gradient - changes.t().mv(alphas)) *
                        (moves[-1].dot(changes[-1]) / changes[-1].dot(changes[-1]));
  return scaled +
         moves.t().mv(solve(products.t(),
                            products.diagonal().to(gradient) * alphas - changes.mv(scaled), false));
}

}  // namespace

Tensor lbfgs_step(TensorList parameters, OptimizerStore& store,
                  const std::function<Tensor()>& closure) {
  WEFT_CHECK(closure && !parameters.empty(),
             "LBFGS: a step needs parameters, and a closure that computes the loss");
  const NoGradGuard no_grad;
  Search search(parameters, closure, store.option("maximize") != 0);
  Point here = search.measure();
  const Tensor first_loss = search.last_loss;
  const auto vector = [&](const char* name) {
    return store.state(name, [&] { return zeros_like(here.gradient); });
  };
  const auto rows = [&](const char* name) {
    return store.state(name, [&] { return here.gradient.new_empty({0, here.gradient.numel()}); });
  };
  const auto count = [&](const char* name) { return store.state(name, [] { return tensor(0); }); };
  const double least_change = store.option("tolerance_change");
  const auto budget = static_cast<int64_t>(store.option("max_eval"));
  for (int round = 1; largest(here.gradient) > store.option("tolerance_grad"); ++round) {
    const bool is_first = count("n_iter").add_(1).item<int64_t>() == 1;
    const Tensor change = here.gradient - vector("prev_flat_grad");
    if (inner_product(change, vector("last_move")) > 1e-10) {
      for (const auto& [name, row] :
           {std::pair("old_stps", vector("last_move")), std::pair("old_dirs", change)})
        rows(name).set_data(cat({rows(name), row.unsqueeze(0)})
                                .slice(0, -static_cast<int64_t>(store.option("history_size"))));
    }
    const Tensor direction = direction_from(here.gradient, rows("old_stps"), rows("old_dirs"));
    vector("prev_flat_grad").copy_(here.gradient);
    const Point start{0, here.loss, inner_product(here.gradient, direction), here.gradient};
    if (start.slope > -least_change) break;

    double step = store.option("lr") *
                  (is_first ? std::min(1.0, 1 / here.gradient.abs().sum().item<double>()) : 1);
    const Tensor origin = search.position();
    const bool searches = store.option("line_search_fn") != 0;
    if (searches) {
      here = search.along(origin, direction, start, step, budget - search.evaluations);
      step = here.step;
    }
    search.move_to(origin + vector("last_move").copy_(direction * step));
    if (round >= store.option("max_iter")) break;
    if (!searches) here = search.measure();
    if (search.evaluations >= budget || largest(direction) * step <= least_change ||
        std::abs(here.loss - start.loss) < least_change)
      break;
  }
  count("func_evals").add_(search.evaluations);
  return first_loss;
}

}  // namespace weft::nn
