#include "outline.h"
#include "tracefuse/pictures.h"
#include "tracefuse/runtime/replacement.h"

namespace tracefuse {
namespace {

detail::Outline outline_of_program(const Program& program, bool with_code) {
  detail::Outline outline{with_code};
  detail::add_program(outline, program);
  return outline;
}

}  // namespace

std::string to_dot(const Graph& graph) { return dot_text(detail::outline_of(graph)); }
std::string to_dot(const Program& program) { return dot_text(outline_of_program(program, false)); }
std::string to_svg(const Graph& graph) { return svg_text(detail::outline_of(graph)); }
std::string to_svg(const Program& program) { return svg_text(outline_of_program(program, false)); }

void Program::report(const std::filesystem::path& path, const Profile* profile) const {
  detail::Replacement file(path);
  file.append(html_text(outline_of_program(*this, true), graph(), explain(),
                        profile != nullptr ? profile->timings() : std::vector<KernelTiming>()));
  file.complete();
}

}  // namespace tracefuse
