#include "codegen/cpu/llvm/addressing.h"

#include <numeric>

namespace weft {
namespace {

// The parameters of `CompiledKernel::run`.
constexpr unsigned kBuffers = 0;
constexpr unsigned kScalars = 1;
constexpr unsigned kSymbols = 2;
constexpr unsigned kRanges = 3;

llvm::Align alignment(llvm::Type* type) { return llvm::Align(type->getScalarSizeInBits() / 8); }

// Each entry of the kernel's argument arrays takes 8 bytes.
llvm::Value* argument(FunctionWriter& writer, unsigned array, size_t position, llvm::Type* type) {
  return writer.CreateLoad(
      type, writer.CreateConstGEP1_64(writer.getInt64Ty(), writer.parameter(array), position));
}

llvm::Value* lane_numbers(llvm::LLVMContext& context, int lanes) {
  std::vector<uint64_t> numbers(lanes);
  std::iota(numbers.begin(), numbers.end(), 0);
  return llvm::ConstantDataVector::get(context, numbers);
}

Lanes from_memory(const Lanes& value, ScalarType dtype) {
  if (dtype != kBool) return value;
  return compare(llvm::CmpInst::ICMP_NE, value, value.filled(int64_t{0}));
}

}  // namespace

Addressing::Addressing(FunctionWriter& writer, const Kernel& kernel, const CpuSchedule& schedule,
                       const std::vector<Placement>& placements, const Cursor& cursor)
    : writer_(writer), schedule_(schedule), placements_(placements), cursor_(cursor) {
  for (size_t k = 0; k < kernel.buffers.size(); ++k) {
    buffers_.push_back(argument(writer, kBuffers, k, writer.getPtrTy()));
  }
}

llvm::Value* Addressing::size(const Size& size) {
  if (size.is_constant()) return writer_.getInt64(size.hint());
  const auto [entry, is_new] = sizes_.try_emplace(size.polynomial());
  if (!is_new) return entry->second;
  const Polynomial& polynomial = entry->first;
  return entry->second = writer_.at_entry([&] {
    llvm::Value* sum = writer_.getInt64(0);
    for (const auto& [monomial, coefficient] : polynomial.terms()) {
      llvm::Value* product = writer_.getInt64(coefficient);
      for (const int symbol : monomial) {
        product =
            writer_.CreateMul(product, argument(writer_, kSymbols, symbol, writer_.getInt64Ty()));
      }
      sum = writer_.CreateAdd(sum, product);
    }
    return sum;
  });
}

llvm::Value* Addressing::range_bound(size_t position) {
  return argument(writer_, kRanges, position, writer_.getInt64Ty());
}

// With `all_lanes` the result is a vector; without, it is the first lane's value as a scalar.
llvm::Value* Addressing::evaluate(const Index& index, const Part& part, bool all_lanes) {
  const auto constant = [&](const Size& value) {
    return all_lanes ? writer_.CreateVectorSplat(schedule_.lanes, size(value)) : size(value);
  };
  llvm::Value* sum =
      index.offset().is(0) && !index.terms().empty() ? nullptr : constant(index.offset());
  for (const auto& [atom, coefficient] : index.terms()) {
    llvm::Value* term = evaluate(atom, part, all_lanes);
    if (!coefficient.is(1)) term = writer_.CreateMul(term, constant(coefficient));
    sum = sum == nullptr ? term : writer_.CreateAdd(sum, term);
  }
  return sum;
}

llvm::Value* Addressing::evaluate(const Atom& atom, const Part& part, bool all_lanes) {
  const auto spread = [&](llvm::Value* value) {
    return all_lanes ? writer_.CreateVectorSplat(schedule_.lanes, value) : value;
  };
  if (atom.kind == Atom::Kind::kLoop) {
    const bool is_vector_loop = atom.id == schedule_.vector_loop;
    int step = is_vector_loop ? part.along : 0;
    if (atom.id == schedule_.tile_loop) step = part.across;
    llvm::Value* first = cursor_.counters[atom.id];
    if (step != 0) first = writer_.CreateNSWAdd(first, writer_.getInt64(step));
    if (!all_lanes || !is_vector_loop) return spread(first);
    return writer_.CreateAdd(spread(first), lane_numbers(writer_.getContext(), schedule_.lanes));
  }
  if (atom.kind == Atom::Kind::kValue) {
    llvm::Value* value = cursor_.values[atom.id][part.along / schedule_.lanes + part.across];
    if (!all_lanes) value = writer_.CreateExtractElement(value, uint64_t{0});
    // Compared without sign, a negative index is too large as well.
    return writer_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, value, spread(size(atom.size - 1)));
  }
  return writer_.CreateBinOp(
      atom.kind == Atom::Kind::kDiv ? llvm::Instruction::UDiv : llvm::Instruction::URem,
      evaluate(*atom.operand, part, all_lanes), spread(size(atom.size)));
}

std::vector<Part> Addressing::parts_for(const Index& index) const {
  LoopSet loops = 0;
  for (const Index::Term& term : index.terms()) loops |= loops_of(term.atom, placements_);
  for (const std::optional<int> loop : {schedule_.vector_loop, schedule_.tile_loop}) {
    if (loop && (loops & loop_bit(*loop)) != 0) return cursor_.parts;
  }
  return {Part{}};
}

Lanes Addressing::positions(const Index& index) {
  Lanes result{&writer_, {}};
  for (const Part& part : parts_for(index)) result.parts.push_back(evaluate(index, part, true));
  return result;
}

llvm::Value* Addressing::mask(const Part& part) {
  if (part.count == nullptr) return writer_.CreateVectorSplat(schedule_.lanes, writer_.getTrue());
  return writer_.first_lanes(part.count, schedule_.lanes);
}

Lanes Addressing::in_range() {
  Lanes result{&writer_, {}};
  for (const Part& part : cursor_.parts) result.parts.push_back(mask(part));
  return result;
}

std::optional<int> Addressing::known_count(const Part& part) const {
  if (part.count == nullptr) return schedule_.lanes;
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(part.count);
  if (constant == nullptr) return std::nullopt;
  return static_cast<int>(constant->getSExtValue());
}

Addressing::Place Addressing::place(const Instruction& access, const Part& part) const {
  return {writer_.memory_type(access.dtype),
          buffers_[access.argument],
          &access.index,
          schedule_.vector_loop ? stride_along(access.index, *schedule_.vector_loop, placements_)
                                : Size(0),
          part,
          std::ranges::count(schedule_.streamed, access.argument) != 0};
}

llvm::Value* Addressing::lane_address(const Place& place, int lane) {
  llvm::Value* first =
      writer_.CreateGEP(place.element, place.buffer, evaluate(*place.index, place.part, false));
  if (lane == 0 || !place.stride) return first;
  return writer_.CreateGEP(place.element, first, size(*place.stride * lane));
}

llvm::Value* Addressing::lane_addresses(const Place& place) {
  return writer_.CreateGEP(place.element, place.buffer, evaluate(*place.index, place.part, true));
}

// Loads the vectors that cover the lanes' elements. The last overlaps the one before, so nothing
// past the last element is read.
llvm::Value* Addressing::pick_lanes(const Place& place, int count) {
  const int lanes = schedule_.lanes;
  const auto stride = static_cast<int>(place.stride.value().hint());
  llvm::Type* vector = llvm::FixedVectorType::get(place.element, lanes);
  llvm::Value* address = lane_address(place, 0);
  llvm::Value* result = llvm::PoisonValue::get(vector);
  for (int lane = 0; lane < count;) {
    const int first = std::min(lane * stride, (count - 1) * stride + 1 - lanes);
    std::vector<int> sources(lanes, llvm::PoisonMaskElem);
    std::iota(sources.begin(), sources.begin() + lane, 0);
    for (; lane < count && lane * stride < first + lanes; ++lane)
      sources[lane] = lanes + lane * stride - first;
    llvm::Value* loaded = writer_.CreateAlignedLoad(
        vector, writer_.CreateConstGEP1_64(place.element, address, first), alignment(vector));
    result = writer_.CreateShuffleVector(result, loaded, sources);
  }
  return result;
}

llvm::Value* Addressing::load_part(const Place& place) {
  const int lanes = schedule_.lanes;
  llvm::Type* vector = llvm::FixedVectorType::get(place.element, lanes);
  llvm::Value* zeros = llvm::Constant::getNullValue(vector);
  const llvm::Align align = alignment(place.element);
  const std::optional<int> count = known_count(place.part);
  if (place.stride && place.stride->is(0)) {
    return writer_.CreateVectorSplat(lanes,
                                     writer_.CreateLoad(place.element, lane_address(place, 0)));
  }
  if (place.stride && place.stride->is(1)) {
    llvm::Value* address = lane_address(place, 0);
    if (!count) return writer_.CreateMaskedLoad(vector, address, align, mask(place.part), zeros);
    llvm::Type* exact = llvm::FixedVectorType::get(place.element, *count);
    return resize(writer_, writer_.CreateAlignedLoad(exact, address, align), *count, lanes);
  }
  if (place.stride && place.stride->is(-1) && count == lanes) {
    return writer_.CreateVectorReverse(
        writer_.CreateAlignedLoad(vector, lane_address(place, lanes - 1), align));
  }
  if (place.stride && count && is_short_stride(*place.stride, lanes) &&
      (*count - 1) * place.stride->hint() + 1 >= lanes) {
    return resize(writer_, pick_lanes(place, *count), *count, lanes);
  }
  if (!place.stride || !count) {
    return writer_.CreateMaskedGather(vector, lane_addresses(place), align, mask(place.part),
                                      zeros);
  }
  llvm::Value* result = zeros;
  for (int lane = 0; lane < *count; ++lane) {
    llvm::Value* element = writer_.CreateLoad(place.element, lane_address(place, lane));
    result = writer_.CreateInsertElement(result, element, lane);
  }
  return result;
}

void Addressing::store_part(const Place& place, llvm::Value* value) {
  const llvm::Align align = alignment(place.element);
  const std::optional<int> count =
      place.stride && place.stride->is(0) ? 1 : known_count(place.part);
  if (place.stride && place.stride->is(1)) {
    llvm::Value* address = lane_address(place, 0);
    if (place.is_streamed && count == schedule_.lanes) {
      writer_.CreateAlignedStore(value, address, llvm::Align(align.value() * schedule_.lanes))
          ->setMetadata(llvm::LLVMContext::MD_nontemporal,
                        llvm::MDNode::get(writer_.getContext(),
                                          llvm::ConstantAsMetadata::get(writer_.getInt32(1))));
    } else if (count) {
      writer_.CreateAlignedStore(resize(writer_, value, *count, *count), address, align);
    } else {
      writer_.CreateMaskedStore(value, address, align, mask(place.part));
    }
  } else if (!place.stride || !count) {
    writer_.CreateMaskedScatter(value, lane_addresses(place), align, mask(place.part));
  } else {
    for (int lane = 0; lane < *count; ++lane) {
      writer_.CreateStore(writer_.CreateExtractElement(value, lane), lane_address(place, lane));
    }
  }
}

// Whether the parts form a square, or a known part of one, whose lines in memory run along the tile
// loop.
bool Addressing::is_transposed(const Instruction& access) const {
  const Part& last = cursor_.parts.back();
  if (!schedule_.tile_loop || last.across == 0 || !known_count(last)) return false;
  const std::optional<Size> along = place(access, {}).stride;
  const std::optional<Size> across = stride_along(access.index, *schedule_.tile_loop, placements_);
  return along && !along->is(0) && !along->is(1) && across && across->is(1);
}

llvm::Value* Addressing::square_line(const Instruction& access, int line) {
  return lane_address(place(access, {}), line);
}

Lanes Addressing::scalar(const Instruction& instruction) {
  llvm::Value* value =
      argument(writer_, kScalars, instruction.argument, writer_.memory_type(instruction.dtype));
  return from_memory({&writer_, {writer_.CreateVectorSplat(schedule_.lanes, value)}},
                     instruction.dtype);
}

Lanes Addressing::load(const Instruction& access) {
  Lanes result{&writer_, {}};
  if (is_transposed(access)) {
    const auto rows = static_cast<int>(cursor_.parts.size());
    llvm::Type* line = llvm::FixedVectorType::get(writer_.memory_type(access.dtype), rows);
    for (int k = 0; k < known_count(cursor_.parts[0]); ++k) {
      llvm::Value* loaded =
          writer_.CreateAlignedLoad(line, square_line(access, k), alignment(line));
      result.parts.push_back(resize(writer_, loaded, rows, schedule_.lanes));
    }
    return from_memory(transpose(result, rows), access.dtype);
  }
  for (const Part& part : parts_for(access.index)) {
    result.parts.push_back(load_part(place(access, part)));
  }
  return from_memory(result, access.dtype);
}

void Addressing::store(const Instruction& access, const Lanes& value) {
  const std::vector<Part> parts = parts_for(access.index);
  Lanes data =
      access.dtype == kBool ? value.cast(llvm::Instruction::ZExt, writer_.getInt8Ty()) : value;
  data.parts.resize(parts.size(), data[0]);
  if (is_transposed(access)) {
    const auto rows = static_cast<int>(parts.size());
    const Lanes lines = transpose(data, known_count(parts[0]).value());
    for (int k = 0; k < std::ssize(lines.parts); ++k) {
      writer_.CreateAlignedStore(resize(writer_, lines[k], rows, rows), square_line(access, k),
                                 alignment(lines.type()));
    }
    return;
  }
  for (size_t k = 0; k < parts.size(); ++k) store_part(place(access, parts[k]), data[k]);
}

llvm::Value* Addressing::steps_to_line(const Instruction& access) {
  llvm::Value* address =
      writer_.CreatePtrToInt(lane_address(place(access, {}), 0), writer_.getInt64Ty());
  return writer_.CreateUDiv(writer_.CreateAnd(writer_.CreateNeg(address), kCacheLine - 1),
                            writer_.getInt64(byte_width(access.dtype)));
}

void Addressing::prefetch(const Instruction& access, const Lookahead& ahead) {
  const Place first = place(access, {});
  const Size stride = access.index.stride_of(ahead.loop);
  const bool is_affine = std::ranges::all_of(access.index.terms(), [](const Index::Term& term) {
    return term.atom.kind == Atom::Kind::kLoop;
  });
  if (!is_affine || stride.is(0) || first.is_streamed || !first.stride) return;
  const auto fetch = [&](llvm::Value* address) {
    writer_.prefetch(writer_.CreateGEP(first.element, address, size(stride * ahead.distance)));
  };
  if (is_transposed(access)) {
    for (int line = 0; line < known_count(cursor_.parts[0]); ++line)
      fetch(square_line(access, line));
  } else if (first.stride->is(1)) {
    for (const Part& part : cursor_.parts) {
      if (part.along * byte_width(access.dtype) % kCacheLine == 0)
        fetch(lane_address(place(access, part), 0));
    }
  }
}

}  // namespace weft
