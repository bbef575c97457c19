/* The C interface of programs that were exported ahead of time. Link `weft::runtime`, which has no
 * compiler in it. A function that fails returns nonzero, and throws nothing. */
#pragma once
/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): it is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The numbers are those of `weft::ScalarType`. */
typedef enum weft_dtype {
  WEFT_UINT8 = 0,
  WEFT_INT8 = 1,
  WEFT_INT16 = 2,
  WEFT_INT32 = 3,
  WEFT_INT64 = 4,
  WEFT_FLOAT16 = 5,
  WEFT_FLOAT32 = 6,
  WEFT_FLOAT64 = 7,
  WEFT_COMPLEX32 = 8,
  WEFT_COMPLEX64 = 9,
  WEFT_COMPLEX128 = 10,
  WEFT_BOOL = 11,
  WEFT_BFLOAT16 = 15,
  WEFT_UINT16 = 27,
  WEFT_UINT32 = 28,
  WEFT_UINT64 = 29
} weft_dtype;

typedef enum weft_status {
  WEFT_OK = 0,
  WEFT_UNSUPPORTED = 1, /* The code is for another processor, or from a later weft. */
  WEFT_BAD_FILE = 2,
  WEFT_BAD_INPUT = 3, /* A count, a dtype, a shape, or data such as an index. */
  WEFT_NO_MEMORY = 4
} weft_status;

/* Elements in row-major order. */
typedef struct weft_array {
  weft_dtype dtype;
  size_t rank;
  const int64_t* sizes;
  const void* data;
} weft_array;

/* What an exported object file defines, as `NAME_program`. */
typedef struct weft_program weft_program;
/* A program with its weights and working memory. One thread at a time may use it. */
typedef struct weft_model weft_model;

/* It maps the weights. A program that updates them changes only this model's copy. */
weft_status weft_open(const weft_program* program, const char* weights_path, weft_model** model);
/* The outputs lie in the model's memory until its next run. Only the first run with each shape
 * allocates. A run that fails changes no weight. */
weft_status weft_run(weft_model* model, const weft_array* inputs, size_t input_count,
                     weft_array* outputs, size_t output_count);
/* The weights as they are now, in the form that `weft_open` takes. */
weft_status weft_save(const weft_model* model, const char* weights_path);
void weft_close(weft_model* model);

/* Why the calling thread's last failure happened. */
const char* weft_last_error(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */
