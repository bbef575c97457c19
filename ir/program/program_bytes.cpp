// A scheduled program as CBOR: each struct is the list of its fields.
#include <nlohmann/json.hpp>

#include "ir/program/scheduled_program.h"

namespace weft {
namespace {

using Json = nlohmann::json;

// A new field stops these bindings from compiling, so none can be left out. Exported programs hold
// these bytes, so it also needs a new `kExportVersion`, and a reader for the old one.
#define WEFT_FIELDS(Struct, ...)  \
  auto fields_of(Struct& value) { \
    auto& [__VA_ARGS__] = value;  \
    return std::tie(__VA_ARGS__); \
  }
WEFT_FIELDS(CpuTarget, vector_bytes, registers, l2, last_cache, streams, triple, processor,
            features)
WEFT_FIELDS(CudaTarget, architecture)
WEFT_FIELDS(Guard, polynomial, relation)
WEFT_FIELDS(Type, dtype, shape, parts)
WEFT_FIELDS(ConvDim, size, taps, count, stride, dilation, padding)
WEFT_FIELDS(RoutineOptions, bits)
WEFT_FIELDS(BufferDef, dtype, elements, input, donated, initial, allocation, is_private)
WEFT_FIELDS(Pointer, buffer, offset, written)
WEFT_FIELDS(Chain, rows, has_epilogue, has_prologue)
WEFT_FIELDS(Grid::Axis, extent, grain)
WEFT_FIELDS(Grid, axes, iterations, cost, chunks_per_block, threads_per_block, symbols)
WEFT_FIELDS(MatmulTile, dtype, lanes, rows, columns)
WEFT_FIELDS(Call::Argument, dtype, sizes, strides, conv_dims, is_transposed)
WEFT_FIELDS(Call, op, options, operands, results)
WEFT_FIELDS(ScheduledStep, work, pointers, scalars, chain, functions, tile, first_step, step_count)
WEFT_FIELDS(DataCheck, output, message, limit, kind)

// The symbols go first and apart, since every size refers to them.
auto fields_of(ScheduledProgram& value) {
  auto& [target, buffers, steps, chains, outputs, checks, symbols] = value;
  return std::tie(target, buffers, steps, chains, outputs, checks);
}

class Writer {
 public:
  static Json write(Polynomial& value) {
    return std::vector(value.terms().begin(), value.terms().end());
  }
  // By name, since the numbers change between releases.
  static Json write(Op& op) { return op_def(op).name; }
  static Json write(Size& value) {
    Polynomial polynomial = value.polynomial();
    return write(polynomial);
  }
  template <typename T>
  static Json write(std::optional<T>& value) {
    return value ? write(*value) : Json();
  }
  template <typename A, typename B>
  static Json write(std::variant<A, B>& value) {
    return Json::array({value.index(), std::visit([](auto& held) { return write(held); }, value)});
  }
  template <typename T>
  static Json write(std::vector<T>& values) {
    Json list = Json::array();
    for (T& value : values) list.push_back(write(value));
    return list;
  }
  template <typename T>
  static Json write(T& value) {
    if constexpr (requires { fields_of(value); }) {
      return std::apply([](auto&... fields) { return Json::array({write(fields)...}); },
                        fields_of(value));
    } else {
      return value;
    }
  }
};

class Reader {
 public:
  explicit Reader(std::shared_ptr<Symbols> symbols) : symbols_(std::move(symbols)) {}

  void read(const Json& json, Polynomial& value) const {
    for (const Json& term : json) {
      Polynomial product(term.at(1).get<int64_t>());
      for (const int symbol : term.at(0)) {
        WEFT_CHECK(symbol >= 0 && symbol < std::ssize(symbols_->hints),
                   "a compiled program has no symbol {}", symbol);
        product = product * Polynomial::symbol(symbol);
      }
      value = value + product;
    }
  }
  static void read(const Json& json, Op& op) {
    const std::optional<Op> found = find_op(json.get<std::string>());
    WEFT_CHECK(found, "a compiled program calls an unknown routine");
    op = *found;
  }
  void read(const Json& json, Size& value) const {
    Polynomial polynomial;
    read(json, polynomial);
    value = Size(std::move(polynomial), symbols_);
  }
  template <typename T>
  void read(const Json& json, std::optional<T>& value) const {
    if (!json.is_null()) read(json, value.emplace());
  }
  template <typename A, typename B>
  void read(const Json& json, std::variant<A, B>& value) const {
    json.at(0) == 0 ? read(json.at(1), value.template emplace<A>())
                    : read(json.at(1), value.template emplace<B>());
  }
  template <typename T>
  void read(const Json& json, std::vector<T>& values) const {
    for (const Json& item : json) read(item, values.emplace_back());
  }
  template <typename T>
  void read(const Json& json, T& value) const {
    if constexpr (requires { fields_of(value); }) {
      size_t next = 0;
      std::apply([&](auto&... fields) { (this->read(json.at(next++), fields), ...); },
                 fields_of(value));
    } else {
      json.get_to(value);
    }
  }

 private:
  std::shared_ptr<Symbols> symbols_;
};

}  // namespace

std::string to_bytes(const ScheduledProgram& program) {
  ScheduledProgram copy = program;
  std::vector<Guard> guards(program.symbols->guards.begin(), program.symbols->guards.end());
  std::string bytes;
  Json::to_cbor(Json::array({program.symbols->hints, Writer::write(guards), Writer::write(copy)}),
                bytes);
  return bytes;
}

ScheduledProgram scheduled_program_from(std::string_view bytes) try {
  const Json json = Json::from_cbor(bytes);
  ScheduledProgram program{.symbols = std::make_shared<Symbols>()};
  json.at(0).get_to(program.symbols->hints);
  const Reader reader(program.symbols);
  std::vector<Guard> guards;
  reader.read(json.at(1), guards);
  program.symbols->guards.insert(guards.begin(), guards.end());
  reader.read(json.at(2), program);
  return program;
} catch (const Json::exception& error) {
  WEFT_FAIL("the bytes are not a compiled program: {}", error.what());
}

}  // namespace weft
