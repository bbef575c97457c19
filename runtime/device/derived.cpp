#include "runtime/device/derived.h"

#include <unistd.h>

#include <charconv>
#include <map>

#include "runtime/device/counters.h"
#include "support/environment.h"
#include "support/lock.h"

namespace weft {
namespace {

using Forms = std::map<std::string, BufferRef>;

std::mutex mutex;

std::map<Buffer*, Forms>& kept() {
  static auto& all = *new std::map<Buffer*, Forms>;
  return all;
}

void count_as_kept(int64_t bytes) {
  counters().kept_bytes += bytes;
  counters().bytes_in_use -= bytes;
}

// Another thread may free the source as soon as it sees that it has no forms.
void release(Buffer& source, const Forms& forms) {
  for (const auto& [key, form] : forms) count_as_kept(-form->bytes());
  source.uses_as_weight = 0;
  source.has_derived = false;
}

}  // namespace

int64_t derived_limit() {
  static const int64_t limit = [] {
    const std::string_view value = environment_variable("WEFT_KEEP_MB");
    if (value.empty()) return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4;
    uint32_t megabytes = 0;
    const auto [end, error] = std::from_chars(value.begin(), value.end(), megabytes);
    WEFT_CHECK_AS(BadSetting, end == value.end() && error == std::errc(),
                  "WEFT_KEEP_MB: '{}' is not a count of megabytes", value);
    return int64_t{megabytes} << 20;
  }();
  return limit;
}

BufferRef find_derived(Buffer& source, const std::string& key) {
  const Lock lock(mutex);
  const auto forms = kept().find(&source);
  if (forms == kept().end()) return {};
  const auto found = forms->second.find(key);
  return found == forms->second.end() ? BufferRef() : found->second;
}

void keep_derived(Buffer& source, const std::string& key, const BufferRef& form) {
  if (counters().kept_bytes + form->bytes() > derived_limit()) {
    source.forget_contents();
    return;
  }
  const Lock lock(mutex);
  source.has_derived = true;
  if (kept()[&source].emplace(key, form).second) count_as_kept(form->bytes());
}

// The forms are freed outside the lock.
void forget_derived(Buffer& source) noexcept {
  std::map<Buffer*, Forms>::node_type entry;
  const Lock lock(mutex);
  entry = kept().extract(&source);
  if (entry) release(source, entry.mapped());
}

void forget_all_derived() noexcept {
  if (counters().kept_bytes == 0) return;
  std::map<Buffer*, Forms> all;
  const Lock lock(mutex);
  all.swap(kept());
  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): any order will do
  for (const auto& [source, forms] : all) release(*source, forms);
}

}  // namespace weft
