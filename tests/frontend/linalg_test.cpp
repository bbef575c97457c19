#include "ir/text/graph_text.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"
#include "weft/linalg_error.h"

namespace weft {
namespace {

using testing::HasSubstr;

// These run only on the CPU, so they name it.
Tensor matrix(IntArrayRef sizes) { return sample(sizes, kFloat64).to(kCPU); }

TEST(Linalg, QrAndItsGradientAreNodesOfTheGraph) {
  const Tensor a = matrix({5, 3}).requires_grad_();
  std::string text;
  const Stats work = measure([&] {
    const auto [q, r] = linalg_qr(a);
    (q.sum() + r.square().sum()).backward();
    text = dump({q, a.grad()});
  });
  EXPECT_EQ(work.kernels_launched, 0);
  EXPECT_THAT(text, HasSubstr("= qr %0 : (f64[5, 3], f64[3, 3])"));
  EXPECT_THAT(text, HasSubstr("= solve_triangular "));
  EXPECT_EQ(to_string(parse_graph(text)), text);
}

TEST(Linalg, ARoutineRunsOnceThoughItsResultsAreReadApart) {
  const Tensor a = matrix({4, 4});
  const auto [q, r] = linalg_qr(a);
  eval(q);
  EXPECT_THAT(dump(r), testing::Not(HasSubstr("qr")));
  EXPECT_TRUE(agree(q.matmul(r), a, 1e-12));
}

TEST(Linalg, OnePlanServesChangingSizes) {
  const auto solve = [](int64_t size) {
    const Tensor a = matrix({size, size}) + 10 * eye(size, TensorOptions(kFloat64).device(kCPU));
    const Tensor b = matrix({size, 2});
    eval({a, b});
    Tensor x;
    const int64_t plans = measure([&] { eval(x = linalg_solve(a, b)); }).plans_built;
    EXPECT_TRUE(agree(a.matmul(x), b, 1e-10));
    return plans;
  };
  for (const int64_t size : {5, 6, 7, 9}) solve(size);
  EXPECT_EQ(solve(11), 0);
}

TEST(Linalg, TheExFormsStayLazyAndReportInInfo) {
  const Tensor batch = stack({eye(2), ones({2, 2})}).to(kCPU);
  eval(batch);
  std::vector<Tensor> infos;
  const Stats work = measure([&] {
    infos = {std::get<1>(linalg_inv_ex(batch)), std::get<1>(linalg_cholesky_ex(batch)),
             std::get<1>(linalg_solve_ex(batch, batch))};
  });
  EXPECT_EQ(work.kernels_launched, 0);
  for (const Tensor& info : infos) EXPECT_EQ(values(info), (Values{0, 2}));
  EXPECT_THROW(linalg_inv_ex(batch, true), LinAlgError);
  EXPECT_ERROR(linalg_inv(batch), "matrix 1 of the batch is singular");
  EXPECT_ERROR(linalg_cholesky(batch), "leading minor of order 2");
}

TEST(Linalg, TheInterpreterAgrees) {
  const Tensor a = matrix({2, 4, 4});
  EXPECT_TRUE(matches_reference([&] { return linalg_svdvals(a).sum(-1) * det(a); }, 1e-12));
}

}  // namespace
}  // namespace weft
