#include "build_id.h"

#include <elf.h>
#include <link.h>

#include <span>

#include "disk_cache.h"
#include "tracefuse/ir/errors.h"

// The linker's name for the start of this library's image.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;  // NOLINT(*-reserved-identifier,*-naming)

namespace tracefuse::detail {

// The library is linked with a hash of its contents among its notes.
const std::string& build_id() {
  static const std::string& id = *new std::string([] {
    const char* const image = reinterpret_cast<const char*>(&__ehdr_start);
    std::string notes;
    for (const ElfW(Phdr) & segment :
         std::span(reinterpret_cast<const ElfW(Phdr)*>(image + __ehdr_start.e_phoff), __ehdr_start.e_phnum)) {
      if (segment.p_type == PT_NOTE) notes.append(image + segment.p_vaddr, segment.p_memsz);
    }
    ensure(!notes.empty(), "the library has a build ID");
    return digest(notes);
  }());
  return id;
}

}  // namespace tracefuse::detail
