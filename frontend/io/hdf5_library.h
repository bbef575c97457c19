// What weft uses of libhdf5 1.10 or newer, which is opened when it is first needed.
#pragma once
#include <array>
#include <mutex>
#include <utility>

#include "support/os/shared_library.h"
#include "weft/scalar_type.h"

namespace weft::io::hdf5 {

using Id = int64_t;
using Count = uint64_t;
inline constexpr Id kDefault = 0;

/// The start of `H5L_info_t`, which is alike in every version.
struct Link {
  int type;
};
using LinkVisitor = int (*)(Id group, const char* name, const Link* link, void* data);
/// `H5O_info1_t` or `H5O_info2_t`. Both start with what tells one object from another.
struct ObjectInfo {
  uint64_t file, address;
  std::array<uint64_t, 30> rest;
};
/// `H5E_error2_t`
struct Failure {
  Id group, major, minor;
  unsigned line;
  const char *function, *file, *description;
};
using FailureVisitor = int (*)(unsigned number, const Failure* failure, void* data);

// clang-format off
#define WEFT_HDF5_FUNCTIONS(X)                                                          \
  X(initialise, H5open, int, void)                                                      \
  X(version, H5get_libversion, int, unsigned*, unsigned*, unsigned*)                    \
  X(free_text, H5free_memory, int, void*)                                               \
  X(get_reporter, H5Eget_auto2, int, Id, void**, void**)                                \
  X(set_reporter, H5Eset_auto2, int, Id, void*, void*)                                  \
  X(visit_failures, H5Ewalk2, int, Id, int, FailureVisitor, void*)                      \
  X(release, H5Idec_ref, int, Id)                                                       \
  X(kind_of, H5Iget_type, int, Id)                                                      \
  X(open_file, H5Fopen, Id, const char*, unsigned, Id)                                  \
  X(create_file, H5Fcreate, Id, const char*, unsigned, Id, Id)                          \
  X(flush, H5Fflush, int, Id, int)                                                      \
  X(get_image, H5Fget_file_image, int64_t, Id, void*, size_t)                           \
  X(open_object, H5Oopen, Id, Id, const char*, Id)                                      \
  X(create_array, H5Dcreate2, Id, Id, const char*, Id, Id, Id, Id, Id)                  \
  X(type_of, H5Dget_type, Id, Id)                                                       \
  X(space_of, H5Dget_space, Id, Id)                                                     \
  X(settings_of, H5Dget_create_plist, Id, Id)                                           \
  X(read, H5Dread, int, Id, Id, Id, Id, Id, void*)                                      \
  X(write, H5Dwrite, int, Id, Id, Id, Id, Id, const void*)                              \
  X(create_space, H5Screate_simple, Id, int, const Count*, const Count*)                \
  X(get_sizes, H5Sget_simple_extent_dims, int, Id, Count*, Count*)                      \
  X(element_count, H5Sget_simple_extent_npoints, int64_t, Id)                           \
  X(create_settings, H5Pcreate, Id, Id)                                                 \
  X(set_in_memory, H5Pset_fapl_core, int, Id, size_t, bool)                             \
  X(set_makes_groups, H5Pset_create_intermediate_group, int, Id, unsigned)              \
  X(set_encoding, H5Pset_char_encoding, int, Id, int)                                   \
  X(set_chunk, H5Pset_chunk, int, Id, int, const Count*)                                \
  X(set_deflate, H5Pset_deflate, int, Id, unsigned)                                     \
  X(layout_of, H5Pget_layout, int, Id)                                                  \
  X(external_count, H5Pget_external_count, int, Id)                                     \
  X(copy_type, H5Tcopy, Id, Id)                                                         \
  X(create_type, H5Tcreate, Id, int, size_t)                                            \
  X(create_enum, H5Tenum_create, Id, Id)                                                \
  X(add_value, H5Tenum_insert, int, Id, const char*, const void*)                       \
  X(add_member, H5Tinsert, int, Id, const char*, size_t, Id)                            \
  X(set_fields, H5Tset_fields, int, Id, size_t, size_t, size_t, size_t, size_t)         \
  X(set_width, H5Tset_size, int, Id, size_t)                                            \
  X(set_bias, H5Tset_ebias, int, Id, size_t)                                            \
  X(class_of, H5Tget_class, int, Id)                                                    \
  X(width_of, H5Tget_size, size_t, Id)                                                  \
  X(sign_of, H5Tget_sign, int, Id)                                                      \
  X(bias_of, H5Tget_ebias, size_t, Id)                                                  \
  X(base_of, H5Tget_super, Id, Id)                                                      \
  X(member_count, H5Tget_nmembers, int, Id)                                             \
  X(member_name, H5Tget_member_name, char*, Id, unsigned)                               \
  X(member_type, H5Tget_member_type, Id, Id, unsigned)
// clang-format on

struct Api {
  WEFT_HDF5_FUNCTIONS(WEFT_DECLARE_FUNCTION)
  int (*visit_links)(Id, int, int, LinkVisitor, void*) = nullptr;
  int (*get_info)(Id, ObjectInfo*, unsigned) = nullptr;
};

/// Throws `Error` if the library is missing.
const Api& api();
/// One of the library's own identifiers, such as `H5T_IEEE_F32LE`.
Id builtin(const std::string& name);

/// Throws the library's reason if `result` is negative.
int64_t checked(int64_t result);

class Object {
 public:
  explicit Object(Id id) : id_(checked(id)) {}
  Object(Object&& other) noexcept : id_(std::exchange(other.id_, -1)), release_(other.release_) {}
  Object& operator=(Object&&) = delete;
  ~Object() {
    if (id_ >= 0) release_(id_);
  }
  operator Id() const { return id_; }

 private:
  Id id_;
  int (*release_)(Id) = api().release;
};

/// Needed around any use. The library may not be built for threads, and prints its errors unless
/// told otherwise.
class Access {
 public:
  Access();
  ~Access() { api_.set_reporter(kDefault, reporter_, reporter_data_); }
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;

 private:
  std::unique_lock<std::mutex> lock_;
  const Api& api_;
  void* reporter_ = nullptr;
  void* reporter_data_ = nullptr;
};

}  // namespace weft::io::hdf5
