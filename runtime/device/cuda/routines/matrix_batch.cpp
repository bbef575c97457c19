#include "runtime/device/cuda/routines/matrix_batch.h"

#include "runtime/device/cuda/blas.h"

namespace weft::cuda {
namespace {

using cpu::lapack::to_int;
constexpr int64_t kAlignment = 256;

}  // namespace

MatrixBatch::MatrixBatch(const Call& call, const Function& kernel, int index,
                         const RunContext& context, Addresses addresses)
    : problem_(call, context.symbols),
      dtype_(call.operands[0].dtype),
      type_(of_type(kBlasFloat32, kBlasFloat64, kBlasComplex64, kBlasComplex128)),
      real_type_(dtype_ == kFloat64 ? kBlasFloat64 : kBlasFloat32),
      width_(real_width() * (has(RoutineOptions::kComplex) ? 2 : 1)),
      kernel_(kernel),
      index_(index),
      context_(context),
      addresses_(std::move(addresses)) {}

Matrices MatrixBatch::argument(size_t k) const {
  return {column_argument(k, 0, 0).data, problem_.rows(k), problem_.columns(k), width_, true};
}

Matrices MatrixBatch::column_argument(size_t k, int64_t count, int64_t width) const {
  return {addresses_.empty() ? nullptr : static_cast<char*>(addresses_[k]), count, 1,
          width > 0 ? width : width_};
}

char* MatrixBatch::take_bytes(int64_t bytes) {
  const int64_t start = std::exchange(used_, used_ + round_up(bytes + 1, kAlignment));
  return addresses_.empty() ? nullptr : static_cast<char*>(context_.scratch) + start;
}

Matrices MatrixBatch::take(int64_t rows, int64_t columns, int64_t width) {
  if (width == 0) width = width_;
  return {take_bytes(problem_.batch() * rows * columns * width), rows, columns, width};
}

Matrices MatrixBatch::load(const Matrices& source, MatrixTask task, const Matrices& flags) {
  const Matrices copy = take(source.rows, source.columns);
  apply(task, copy, source, flags);
  return copy;
}

// In the order of codegen/cuda/matrix_source.cpp.
void MatrixBatch::apply(MatrixTask task, const Matrices& target, const Matrices& source,
                        const Matrices& more) const {
  const int64_t count = problem_.batch() * target.rows * target.columns;
  if (addresses_.empty() || count == 0) return;
  Arguments arguments{static_cast<uint64_t>(task), static_cast<uint64_t>(count), word(more.data)};
  for (const Matrices& each : {target, source}) {
    arguments.push_back(word(each.data));
    for (const int64_t number : {each.rows, each.columns, int64_t{each.is_by_rows}})
      arguments.push_back(number);
  }
  launch(kernel_, divide_up(count, kMatrixThreads), kMatrixThreads, arguments, context_.stream);
}

MatrixBatch::Workspace MatrixBatch::workspace(absl::FunctionRef<int(size_t*, size_t*)> measure) {
  size_t on_device = 0;
  size_t on_host = 0;
  check_solver(measure(&on_device, &on_host));
  return {take_bytes(static_cast<int64_t>(on_device)), on_device, std::vector<char>(on_host)};
}

void MatrixBatch::for_each(absl::FunctionRef<int(int64_t)> call) const {
  for (int64_t entry = 0; entry < problem_.batch() && !addresses_.empty(); ++entry)
    check_solver(call(entry));
}

#define WEFT_SPACES(space) \
  (space).device, (space).device_bytes, (space).host.data(), (space).host.size()

void MatrixBatch::potrf(const Matrices& a, const Matrices& info) {
  const Cusolver& own = api();
  Workspace space = workspace([&](size_t* device, size_t* host) {
    return own.potrf_room(own.handle, own.settings, kLowerHalf, a.rows, type_, a.data, a.rows,
                          type_, device, host);
  });
  for_each([&](int64_t k) {
    return own.potrf(own.handle, own.settings, kLowerHalf, a.rows, type_, a.at(k), a.rows, type_,
                     WEFT_SPACES(space), info.elements<int>(k));
  });
}

Matrices MatrixBatch::getrf(const Matrices& a, const Matrices& info) {
  const Cusolver& own = api();
  const Matrices pivots = take(std::min(a.rows, a.columns), 1, sizeof(int64_t));
  Workspace space = workspace([&](size_t* device, size_t* host) {
    return own.getrf_room(own.handle, own.settings, a.rows, a.columns, type_, a.data, a.rows, type_,
                          device, host);
  });
  for_each([&](int64_t k) {
    return own.getrf(own.handle, own.settings, a.rows, a.columns, type_, a.at(k), a.rows,
                     pivots.elements<int64_t>(k), type_, WEFT_SPACES(space), info.elements<int>(k));
  });
  return pivots;
}

void MatrixBatch::getrs(const Matrices& a, const Matrices& pivots, const Matrices& x) {
  const Cusolver& own = api();
  const Matrices info = take(1, 1, sizeof(int));
  for_each([&](int64_t k) {
    return own.getrs(own.handle, own.settings, kAsItLies, a.rows, x.columns, type_, a.at(k), a.rows,
                     pivots.elements<int64_t>(k), type_, x.at(k), x.rows, info.elements<int>(k));
  });
}

void MatrixBatch::trsm(const Matrices& a, const Matrices& x) {
  const Cublas& own = cublas(index_, context_.stream);
  const std::array<Literal, 2> one{make_literal(1, dtype_)};
  for_each([&](int64_t k) {
    return of_type(own.strsm, own.dtrsm, own.ctrsm, own.ztrsm)(
        own.handle, kFromTheLeft, has(RoutineOptions::kUpper) ? kUpperHalf : kLowerHalf, kAsItLies,
        has(RoutineOptions::kUnitDiagonal) ? kDiagonalOfOnes : kOwnDiagonal, to_int(x.rows),
        to_int(x.columns), one.data(), a.at(k), to_int(a.rows), x.at(k), to_int(x.rows));
  });
}

Matrices MatrixBatch::geqrf(const Matrices& a) {
  const Cusolver& own = api();
  const Matrices scales = take(std::min(a.rows, a.columns), 1);
  const Matrices info = take(1, 1, sizeof(int));
  Workspace space = workspace([&](size_t* device, size_t* host) {
    return own.geqrf_room(own.handle, own.settings, a.rows, a.columns, type_, a.data, a.rows, type_,
                          scales.data, type_, device, host);
  });
  for_each([&](int64_t k) {
    return own.geqrf(own.handle, own.settings, a.rows, a.columns, type_, a.at(k), a.rows, type_,
                     scales.at(k), type_, WEFT_SPACES(space), info.elements<int>(k));
  });
  return scales;
}

void MatrixBatch::orgqr(const Matrices& q, const Matrices& scales) {
  const Cusolver& own = api();
  const int rows = to_int(q.rows);
  const int columns = to_int(q.columns);
  const Matrices info = take(1, 1, sizeof(int));
  int length = 0;
  check_solver(of_type(own.sorgqr_room, own.dorgqr_room, own.cungqr_room, own.zungqr_room)(
      own.handle, rows, columns, to_int(scales.rows), q.data, rows, scales.data, &length));
  void* work = take_bytes(length * width_);
  for_each([&](int64_t k) {
    return of_type(own.sorgqr, own.dorgqr, own.cungqr, own.zungqr)(
        own.handle, rows, columns, to_int(scales.rows), q.at(k), rows, scales.at(k), work, length,
        info.elements<int>(k));
  });
}

void MatrixBatch::syevd(const Matrices& a, const Matrices& values, const Matrices& info) {
  const Cusolver& own = api();
  const int job = has(RoutineOptions::kNoVectors) ? kValuesOnly : kWithVectors;
  const int half = has(RoutineOptions::kUpper) ? kUpperHalf : kLowerHalf;
  Workspace space = workspace([&](size_t* device, size_t* host) {
    return own.syevd_room(own.handle, own.settings, job, half, a.rows, type_, a.data, a.rows,
                          real_type_, values.data, type_, device, host);
  });
  for_each([&](int64_t k) {
    return own.syevd(own.handle, own.settings, job, half, a.rows, type_, a.at(k), a.rows,
                     real_type_, values.at(k), type_, WEFT_SPACES(space), info.elements<int>(k));
  });
}

void MatrixBatch::gesvd(const Matrices& a, const Matrices& u, const Matrices& values,
                        const Matrices& vh, const Matrices& info) {
  const Cusolver& own = api();
  const signed char vectors = has(RoutineOptions::kFull) ? 'A' : 'S';
  const auto job = static_cast<signed char>(has(RoutineOptions::kNoVectors) ? 'N' : vectors);
  Workspace space = workspace([&](size_t* device, size_t* host) {
    return own.gesvd_room(own.handle, own.settings, job, job, a.rows, a.columns, type_, a.data,
                          a.rows, real_type_, values.data, type_, u.data, a.rows, type_, vh.data,
                          a.columns, type_, device, host);
  });
  for_each([&](int64_t k) {
    return own.gesvd(own.handle, own.settings, job, job, a.rows, a.columns, type_, a.at(k), a.rows,
                     real_type_, values.at(k), type_, u.at(k), a.rows, type_, vh.at(k), a.columns,
                     type_, WEFT_SPACES(space), info.elements<int>(k));
  });
}

}  // namespace weft::cuda
