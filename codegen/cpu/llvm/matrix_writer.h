// What the emitters of microkernels share.
#pragma once
#include "codegen/cpu/llvm/elementwise.h"
#include "codegen/cpu/microkernels.h"

namespace weft {

/// Element and vector access for one function. Nothing is assumed of alignment.
class MatrixWriter : public FunctionWriter {
 public:
  MatrixWriter(llvm::Module& module, llvm::StringRef parameters)
      : FunctionWriter(module, "microkernel", parameters) {}

  /// An address, with the dtype of the elements there.
  struct Place {
    llvm::Value* address;
    ScalarType dtype;
  };

  /// Fields of the struct that the first parameter points at.
  llvm::Value* field(llvm::Type* type, size_t offset) {
    return CreateLoad(type, CreateConstGEP1_64(getInt8Ty(), parameter(0), offset));
  }
  llvm::Value* number(size_t offset) { return field(getInt64Ty(), offset); }
  Place place(size_t offset, ScalarType dtype) { return {field(getPtrTy(), offset), dtype}; }

  llvm::FixedVectorType* vector_type(ScalarType dtype, int lanes) {
    return llvm::FixedVectorType::get(memory_type(dtype), lanes);
  }
  /// Fused where the processor can.
  llvm::Value* multiply_add(llvm::Value* a, llvm::Value* b, llvm::Value* c) {
    return CreateIntrinsic(a->getType(), llvm::Intrinsic::fmuladd, {a, b, c});
  }
  llvm::Value* broadcast(Place place, int lanes) {
    return CreateVectorSplat(lanes, CreateLoad(memory_type(place.dtype), place.address));
  }

  /// Where a column lies in a line of panels.
  Place in_panels(Place line, llvm::Value* column, llvm::Value* panel_stride) {
    llvm::Value* width = getInt64(panel_width(line.dtype));
    return at(at(line, CreateUDiv(column, width), panel_stride), CreateURem(column, width), 1);
  }
  Place at(Place base, llvm::Value* steps, llvm::Value* stride) {
    return {CreateGEP(memory_type(base.dtype), base.address, CreateNSWMul(steps, stride)),
            base.dtype};
  }
  Place at(Place base, llvm::Value* steps, int64_t stride) {
    return at(base, steps, getInt64(stride));
  }
  Place at(Place base, int64_t offset) { return at(base, getInt64(offset), 1); }
  /// With a `count`, only that many lanes touch memory. Halves come widened.
  llvm::Value* load(Place place, int lanes, llvm::Value* count = nullptr) {
    llvm::Type* type = vector_type(place.dtype, lanes);
    const llvm::Align align(elementSize(place.dtype));
    llvm::Value* stored = nullptr;
    if (count == nullptr) {
      stored = CreateAlignedLoad(type, place.address, align);
    } else {
      stored = CreateMaskedLoad(type, place.address, align, first_lanes(count, lanes),
                                llvm::Constant::getNullValue(type));
    }
    return emit_elementwise(Op::kCast, widened(place.dtype), place.dtype,
                            {Lanes{this, {stored}}})[0];
  }
  void store(llvm::Value* value, Place place, llvm::Value* count = nullptr) {
    const llvm::Align align(elementSize(place.dtype));
    if (count == nullptr) {
      CreateAlignedStore(value, place.address, align);
    } else {
      CreateMaskedStore(value, place.address, align,
                        first_lanes(count, Lanes{this, {value}}.count()));
    }
  }
  void repeat(llvm::Value* count, llvm::function_ref<void(llvm::Value*)> body) {
    loop(getInt64(0), count, 1, body);
  }
  /// Calls `body` with no count if `count` reaches `whole`, and with it otherwise.
  void whole_or_part(llvm::Value* count, int whole, llvm::function_ref<void(llvm::Value*)> body) {
    when(CreateICmpSGE(count, getInt64(whole)), [&] { body(nullptr); });
    when(CreateICmpSLT(count, getInt64(whole)), [&] { body(count); });
  }
  /// Calls `body` with the number of each panel, and the columns from its first to the last of all.
  void for_panels(llvm::Value* columns, int width,
                  llvm::function_ref<void(llvm::Value*, llvm::Value*)> body) {
    repeat(CreateUDiv(CreateNSWAdd(columns, getInt64(width - 1)), getInt64(width)),
           [&](llvm::Value* panel) {
             body(panel, CreateNSWSub(columns, CreateNSWMul(panel, getInt64(width))));
           });
  }
};

/// Places that advance together, as one pointer and distances from it. LLVM would rewrite that with
/// more registers than the widest tile leaves, so the pointer is hidden from it by `freeze`.
class Streams {
 public:
  using Place = MatrixWriter::Place;

  Streams(MatrixWriter& w, const std::vector<Place>& places, llvm::Value* stride)
      : w_(w),
        dtype_(places[0].dtype),
        first_(w.variable(w.getPtrTy())),
        step_(w.CreateNSWMul(stride, w.getInt64(byte_width(dtype_)))) {
    w.CreateStore(places[0].address, first_);
    for (const Place& place : places) {
      distances_.push_back(distances_.empty()
                               ? w.getInt64(0)
                               : w.CreatePtrDiff(w.getInt8Ty(), place.address, places[0].address));
    }
  }

  Place operator[](int64_t k) const {
    return {w_.CreateGEP(w_.getInt8Ty(), w_.get(first_), distances_[k]), dtype_};
  }
  void advance() const {
    w_.CreateStore(w_.CreateFreeze(w_.CreateGEP(w_.getInt8Ty(), w_.get(first_), step_)), first_);
  }

 private:
  MatrixWriter& w_;
  ScalarType dtype_;
  llvm::AllocaInst* first_;
  llvm::Value* step_;
  std::vector<llvm::Value*> distances_;
};

// Each adds a function called `microkernel` to the module. ir/program/cpu_abi.h says what they do.
void emit_matmul_part(llvm::Module& module, const Microkernel& microkernel);
void emit_byte_multiply(llvm::Module& module, const MatmulTile& tile, const CpuTarget& target);
void emit_block_multiply(llvm::Module& module, const MatmulTile& tile);
void emit_depthwise(llvm::Module& module, const MatmulTile& tile);
void emit_tile_transform(llvm::Module& module, const Microkernel& microkernel);
void emit_softmax(llvm::Module& module, const Microkernel& microkernel);

}  // namespace weft
